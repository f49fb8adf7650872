// Fakes the identity of a process: its process id, its host's name and kernel, and its user. The id
// is only faked where there is no PID namespace, and calls such as kill translate it back.

#include "compiler_core/run/preload/identity.h"

#include <grp.h>
#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>

#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/machine.h"

namespace lockstep::engine::preload {
namespace {

int real_id;
int seeded_id;

// Translates a fake process id into the real one. Outside a debugger, fake ids lie above all real
// ones, so an id that escapes translation cannot name another process.
int ToReal(int id) {
  const Control& control = Shared();
  if (control.first_process_id == 0 || id < control.first_process_id) return id;
  const int real = control.real_process_ids[(id - control.first_process_id) % Control::kCounters];
  return real != 0 ? real : id;
}

// Only the run's own user and group have another entry. So root stays root, whoever runs the check.
uid_t EntryOfUser(uid_t user) { return user == getuid() ? RealUser(user) : user; }
gid_t EntryOfGroup(gid_t id) { return id == getgid() ? RealGroup(id) : id; }

void RenameUser(uid_t user, passwd* entry) {
  if (entry == nullptr || user != getuid()) return;
  entry->pw_uid = user;
  entry->pw_gid = ShownGroup(entry->pw_gid);
  if (Shared().user_name[0] != '\0' && user != 0) entry->pw_name = Shared().user_name;
}

bool IsShownUser(const char* name) {
  return Shared().user_name[0] != '\0' && strcmp(name, Shared().user_name) == 0;
}

}  // namespace

void ClaimProcessId() {
  Control& control = Shared();
  if (control.first_process_id == 0) return;
  real_id = RealProcessId();
  // A process that has just called exec keeps the id that it had.
  const uint32_t count = control.process_count;
  const bool is_last =
      count != 0 && control.real_process_ids[(count - 1) % Control::kCounters] == real_id;
  const uint32_t index = is_last ? count - 1 : control.process_count++;
  control.real_process_ids[index % Control::kCounters] = real_id;
  seeded_id = control.first_process_id + static_cast<int>(index);
}

int ShownProcessId() {
  const int real = RealProcessId();
  return real == real_id ? seeded_id : real;
}

void ShowSystem(utsname& system) {
  const Control& control = Shared();
  if (control.host_name[0] != '\0')
    memcpy(system.nodename, control.host_name, sizeof control.host_name);
  if (control.machine.kernel_release[0] != '\0')
    memcpy(system.release, control.machine.kernel_release, sizeof control.machine.kernel_release);
}

HOOK(pid_t, getpid) { return ShownProcessId(); }

HOOK(int, kill, pid_t process, int signal) {
  return static_cast<int>(
      WithErrno(Raw(SYS_kill, process < 0 ? -ToReal(-process) : ToReal(process), signal)));
}

HOOK(int, setpgid, pid_t process, pid_t group) {
  return static_cast<int>(WithErrno(Raw(SYS_setpgid, ToReal(process), ToReal(group))));
}

HOOK(pid_t, getpgid, pid_t process) { return NEXT(getpgid)(ToReal(process)); }

HOOK(pid_t, getsid, pid_t process) { return NEXT(getsid)(ToReal(process)); }

HOOK(int, killpg, pid_t group, int signal) { return NEXT(killpg)(ToReal(group), signal); }

HOOK(int, uname, utsname* name) {
  const long result = Raw(SYS_uname, name);
  if (result == 0) ShowSystem(*name);
  return static_cast<int>(WithErrno(result));
}

HOOK(int, gethostname, char* name, size_t size) {
  utsname system{};
  if (hook_uname(&system) != 0) return -1;
  const size_t length = strlen(system.nodename) + 1;
  memcpy(name, system.nodename, length < size ? length : size);
  return static_cast<int>(WithErrno(length <= size ? 0 : -ENAMETOOLONG));
}

HOOK(passwd*, getpwuid, uid_t user) {
  passwd* entry = NEXT(getpwuid)(EntryOfUser(user));
  RenameUser(user, entry);
  return entry;
}

HOOK(int, getpwuid_r, uid_t user, passwd* entry, char* buffer, size_t size, passwd** result) {
  const int error = NEXT(getpwuid_r)(EntryOfUser(user), entry, buffer, size, result);
  if (error == 0) RenameUser(user, *result);
  return error;
}

HOOK(passwd*, getpwnam, const char* name) {
  return IsShownUser(name) ? hook_getpwuid(getuid()) : NEXT(getpwnam)(name);
}

HOOK(int, getpwnam_r, const char* name, passwd* entry, char* buffer, size_t size, passwd** result) {
  return IsShownUser(name) ? hook_getpwuid_r(getuid(), entry, buffer, size, result)
                           : NEXT(getpwnam_r)(name, entry, buffer, size, result);
}

HOOK(group*, getgrgid, gid_t id) {
  group* entry = NEXT(getgrgid)(EntryOfGroup(id));
  if (entry != nullptr) entry->gr_gid = id;
  return entry;
}

HOOK(int, getgrgid_r, gid_t id, group* entry, char* buffer, size_t size, group** result) {
  const int error = NEXT(getgrgid_r)(EntryOfGroup(id), entry, buffer, size, result);
  if (error == 0 && *result != nullptr) entry->gr_gid = id;
  return error;
}

HOOK(char*, getlogin) {
  return Shared().user_name[0] != '\0' ? Shared().user_name : NEXT(getlogin)();
}

}  // namespace lockstep::engine::preload
