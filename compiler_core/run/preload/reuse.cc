#include "compiler_core/run/preload/reuse.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdio>
#include <cstring>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"

// GNU make exports these for its plug-ins. In any other program they are null. The first prints the
// part of `make --print-data-base` that lists the files.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void PrintMakeFiles() asm("print_file_data_base");
[[gnu::weak, gnu::visibility("default")]] char* ExpandInMake(const char* text) asm("gmk_expand");
}

namespace lockstep::engine::preload {
namespace {

bool IsGnuMake() { return PrintMakeFiles != nullptr && ExpandInMake != nullptr; }

bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Whether this use has not been logged yet. The table is a cache in which one entry can evict
// another, so a file may be logged more than once.
bool IsFirstUse(const struct stat& info, bool opened) {
  uint64_t key = Mix(Mix(info.st_ino, info.st_dev), opened ? 1 : 0);
  for (const char c : std::string_view(program_invocation_short_name)) key = Mix(key, c);
  return Shared().inputs_logged[key % Control::kInputs].exchange(key) != key;
}

bool IsWorthLogging(const char* path, const struct stat& info, bool opened) {
  return ToNanoseconds(info.st_ctim) < Shared().started && !IsInstalled(path) &&
         IsFirstUse(info, opened);
}

void LogInput(int fd, bool opened) {
  PathBuffer located;
  if (located.ReadPathOf(fd) && !IsInstalled(located.view()))
    Log(wire::Event::kInput, {opened}, {located.view()});
}

// These programs stat everything that they list, which shows no reuse. What make and ninja found up
// to date is learned in other ways: see redo/build_targets.h.
bool ExaminesEverything() {
  return IsGnuMake() ||
         IsListed(program_invocation_short_name, "ninja samu cmake git find ls du rm");
}

}  // namespace

bool IsInstalled(std::string_view path) {
  // Lockstep's own files lie beside the tap, which may be under a temporary folder.
  const std::string_view tap = Shared().tap;
  if (path.ends_with(".pyc") || IsWithin(path, {tap.data(), std::min(tap.rfind('/'), tap.size())}))
    return true;
  const bool in_package = Contains(path, "-packages/") || Contains(path, "/lib/python3") ||
                          Contains(path, "/node_modules/");
  // Some compilers keep their cache beside their own code.
  if (in_package) return !Contains(path, "cache__/") && !Contains(path, "/.cache/");
  if (IsWithin(path, Shared().tree) || IsWithin(path, "/dev/shm")) return false;
  return IsWithin(path, RunFolder()) ||
         std::ranges::any_of(
             std::array{"/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/proc", "/sys", "/dev"},
             [&](std::string_view folder) { return IsWithin(path, folder); });
}

void NoteOpenedInput(int fd, const char* path, const struct stat& info) {
  if (S_ISREG(info.st_mode) && IsWorthLogging(path, info, /*opened=*/true))
    LogInput(fd, /*opened=*/true);
}

void NoteExaminedInput(int at, const char* path, const struct stat& info) {
  if (path == nullptr || path[0] == '\0' || ExaminesEverything()) return;
  // Most programs examine folders in passing. A shell does so only when its script has a test such
  // as `[ -d out ]`.
  const bool matters =
      S_ISREG(info.st_mode) ||
      (S_ISDIR(info.st_mode) && IsListed(program_invocation_short_name, "sh dash bash zsh test ["));
  if (!matters || !IsWorthLogging(path, info, /*opened=*/false)) return;
  const long file = Raw(SYS_openat, at, path, O_PATH | O_CLOEXEC);
  if (file < 0) return;
  LogInput(static_cast<int>(file), /*opened=*/false);
  Raw(SYS_close, file);
}

void NoteExaminedInput(int at, const char* path) {
  struct stat info{};
  if (InRun() && path != nullptr && !IsInstalled(path) &&
      Raw(SYS_newfstatat, at, path, &info, 0) == 0) {
    NoteExaminedInput(at, path, info);
  }
}

void ListMakeTargets() {
  if (!IsGnuMake() || !InRun()) return;
  PathBuffer path;
  path << RunFolder() << "/" << wire::kMakeFolder;
  if (Raw(SYS_faccessat, AT_FDCWD, path.c_str(), F_OK) != 0) return;
  path << "/" << static_cast<uint64_t>(RealProcessId()) << "."
       << static_cast<uint64_t>(Shared().makes_listed++);
  FILE* list = fopen(path.c_str(), "we");
  if (list == nullptr) {
    Shared().events_lost = 1;
    return;
  }
  // By now make has closed its standard output, so replace it. The locale "C" keeps make from
  // translating the text that the engine parses.
  stdout = list;
  setlocale(LC_ALL, "C");
  fprintf(list, "%s\n%s\n", ExpandInMake("$(CURDIR)"),
          ExpandInMake("$(firstword $(MAKEFILE_LIST))"));
  PrintMakeFiles();
  if (fflush(list) != 0) Shared().events_lost = 1;
}

}  // namespace lockstep::engine::preload
