// The hooks for exec and posix_spawn. All of them go through Prepare, which does four things:
// - It puts this library, the run's folder and the SDK's search path back into the environment, in
//   case the parent removed them. A program with a sanitizer does not get the library.
// - It starts the tap (probes/tap/tap.h) instead of any program that a probe lists.
// - It has the mover (run/mover) move the executable.
// - It has a static program or Go's followed (follower.h), for which that goes through the tap too.
//   It logs the start of a program that cannot be controlled at all, since that will log nothing.

#include "compiler_core/run/preload/execute.h"

#include <alloca.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "compiler_core/run/preload/elf_program.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/file_events.h"
#include "compiler_core/run/preload/follower.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/run/preload/mirror.h"
#include "compiler_core/run/preload/move_request.h"
#include "compiler_core/run/preload/paths.h"
#include "compiler_core/run/preload/processor.h"

namespace lockstep::engine::preload {
namespace {

const char* tap_target;
int tap_process;

size_t Count(char* const* list) {
  size_t count = 0;
  while (list != nullptr && list[count] != nullptr) ++count;
  return count;
}

// Finds `file` as execvp would.
bool SearchPath(const char* file, PathBuffer& found) {
  const char* variable = FindVariable(environ, "PATH");
  std::string_view path = variable != nullptr ? variable : "/bin:/usr/bin";
  for (;;) {
    const std::string_view folder(path.data(), std::min(path.find(':'), path.size()));
    found.Clear();
    found << (folder.empty() ? "." : folder) << "/" << file;
    struct stat info{};
    if (Raw(SYS_newfstatat, AT_FDCWD, found.c_str(), &info, 0) == 0 && S_ISREG(info.st_mode) &&
        Raw(SYS_faccessat, AT_FDCWD, found.c_str(), X_OK) == 0) {
      return true;
    }
    if (folder.size() == path.size()) return false;
    path.remove_prefix(folder.size() + 1);
  }
}

// The binary that is really loaded for a path: the program itself, or a script's interpreter.
struct Binary {
  explicit Binary(const char* path) {
    char start[128] = {};
    long file = OpenStart(path, start);
    is_script = start[0] == '#' && start[1] == '!';
    if (is_script) {
      Raw(SYS_close, file);
      const char* interpreter = start + 2 + strspn(start + 2, " \t");
      resolved << std::string_view(interpreter, strcspn(interpreter, " \t\n"));
      file = OpenStart(resolved.c_str(), start);
    }
    exists = memcmp(start, ELFMAG, SELFMAG) == 0 && Raw(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
    if (exists) {
      resolved.ReadPathOf(static_cast<int>(file));
      kind = KindOfProgram(file);
      is_movable =
          kind == ProgramKind::kControlled && start[offsetof(Elf64_Ehdr, e_type)] == ET_DYN;
    }
    Raw(SYS_close, file);
  }

  // Without a mount namespace its paths would have to be redirected, which a follower does not do.
  // A program that changes its user would lose that right by being traced.
  bool WantsFollower() const {
    struct stat info{};
    return (kind == ProgramKind::kStatic || kind == ProgramKind::kGo) &&
           Shared().follows_programs != 0 &&
           Raw(SYS_newfstatat, AT_FDCWD, resolved.c_str(), &info, 0) == 0 &&
           (info.st_mode & (S_ISUID | S_ISGID)) == 0;
  }

  static long OpenStart(const char* path, std::span<char> start) {
    const long file = Raw(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    std::ranges::fill(start, '\0');
    Raw(SYS_read, file, start.data(), start.size() - 1);
    return file;
  }

  bool exists = false;
  bool is_script = false;
  bool is_movable = false;
  ProgramKind kind = ProgramKind::kControlled;
  PathBuffer resolved;
};

// What a program is started with.
struct Call {
  char* const* arguments;
  char* const* environment;
  // Whether posix_spawn is about to redirect the program's standard output.
  bool captured = false;
};

// This thread's most recent list of posix_spawn file actions that redirects standard output.
[[gnu::tls_model("initial-exec")]] thread_local const void* capturing_actions;

// Appends to `list` all libraries of an LD_PRELOAD value except this one.
void AddOthers(std::string_view libraries, PathBuffer& list) {
  while (!libraries.empty()) {
    const std::string_view name(libraries.data(),
                                std::min(libraries.find_first_of(": "), libraries.size()));
    if (name != Shared().library) list << name << ":";
    libraries.remove_prefix(std::min(name.size() + 1, libraries.size()));
  }
}

// A longer search path is left unchanged. Its copy would lie on the stack, and the kernel limits a
// variable to 128 KiB.
constexpr size_t kLongestSearchPath = 120 << 10;

// Writes "FIRST:SECOND" to `buffer`, which must have room for both and two more characters.
const char* JoinSearchPaths(std::string_view first, std::string_view second, char* buffer) {
  char* end = std::ranges::copy(first, buffer).out;
  if (!second.empty()) *end++ = ':';
  *std::ranges::copy(second, end).out = '\0';
  return buffer;
}

// How to find the program: by its path, in PATH, or by its path but always through the tap.
enum class Lookup : uint8_t { kPath, kSearch, kThroughTap };

// Works out what is really to be started, and calls `launch(path, arguments, environment)`.
// Allocates only on the stack, since it may run in the child of a vfork.
template <typename Launch>
int Prepare(const char* file, Lookup lookup, const Call& call, Launch launch) {
  char* const* environment = call.environment;
  if (!InRun() || file == nullptr) return launch(file, call.arguments, environment);
  PathBuffer found;
  const bool has_folder = strchr(file, '/') != nullptr;
  const bool searched = lookup == Lookup::kSearch && !has_folder;
  const bool is_found = searched && SearchPath(file, found);
  const GuardedPath guarded(is_found ? found.c_str() : file, AT_FDCWD, /*follow=*/false);
  const char* path = guarded.c_str();

  const std::span given(environment, Count(environment));
  const char* preloads = FindVariable(environment, "LD_PRELOAD");
  const std::string_view libraries = preloads != nullptr ? preloads : "";
  const Binary binary(searched && !is_found ? "" : path);
  const bool is_sanitized = NamesSanitizer(libraries) || binary.kind == ProgramKind::kSanitized;
  const bool is_tapped = tap_target != nullptr && strcmp(file, tap_target) == 0;
  const bool is_new = binary.exists && !binary.is_script && !is_tapped;
  if (is_new) Log(wire::Event::kExecute, {}, {binary.resolved.view()});
  PathBuffer mark;
  bool is_uncontrolled = false;
  const bool wants_follower = !is_sanitized && binary.WantsFollower();
  if (lookup == Lookup::kThroughTap ||
      (is_new && !is_sanitized &&
       (wants_follower ||
        IsListed(BaseName(binary.resolved.view()), Shared().tapped_programs, /*prefix=*/true)))) {
    mark << wire::kTapVariable << (has_folder || is_found ? "=" : "=./") << path;
    path = Shared().tap;
  } else {
    if (is_tapped) mark << wire::kTappedVariable << "=" << tap_process << "." << RealProcessId();
    is_uncontrolled = binary.exists && (is_sanitized || !LoadsThisLibrary(binary.kind)) &&
                      !(is_tapped && wants_follower && StartFollower(binary.kind, call.arguments));
  }

  PathBuffer run;
  PathBuffer preload;
  run << wire::kRunVariable << "=" << RunFolder();
  // With this variable, as `ldd` sets it, the loader only lists libraries, and would name this one.
  const bool omits_library =
      is_sanitized || FindVariable(environment, "LD_TRACE_LOADED_OBJECTS") != nullptr;
  preload << "LD_PRELOAD=" << (omits_library ? "" : Shared().library);
  if (omits_library) AddOthers(libraries, preload);
  const std::string_view search = Shared().search_path;
  const std::string_view search_name(search.data(), std::min(search.find('='), search.size()));
  std::string_view searched_later;
  bool has_search = search_name.empty();
  const char** entries = static_cast<const char**>(alloca((given.size() + 7) * sizeof(char*)));
  const char** end = entries;
  bool has_run = false;
  bool has_library = false;
  for (const char* entry : given) {
    if (Defines(entry, wire::kTapVariable) || Defines(entry, wire::kTappedVariable)) continue;
    if (Defines(entry, "LD_PRELOAD")) {
      if (omits_library) continue;
      // In a check inside a check, the inner one preloads its own copy of this library.
      if (strstr(entry, BaseName(Shared().library).data()) == nullptr) {
        preload << ":" << entry + sizeof "LD_PRELOAD";
        continue;
      }
      has_library = true;
    }
    if (!has_search && Defines(entry, search_name)) {
      has_search =
          std::string_view(entry).starts_with(search) || strlen(entry) > kLongestSearchPath;
      if (!has_search) {
        searched_later = entry + search_name.size() + 1;
        continue;
      }
    }
    has_run = has_run || Defines(entry, wire::kRunVariable);
    *end++ = entry;
  }
  char* joined = static_cast<char*>(alloca(search.size() + searched_later.size() + 2));
  if (!has_search) *end++ = JoinSearchPaths(search, searched_later, joined);
  if (!has_run) *end++ = run.c_str();
  if (!has_library) *end++ = preload.c_str();
  if (!mark.view().empty()) *end++ = mark.c_str();
  MoveRequest move;
  if (binary.is_movable && Count(call.arguments) != 0 && !omits_library && path != Shared().tap &&
      FindVariable(environment, "LD_AUDIT") == nullptr)
    end = move.AddAt(end);
  *end = nullptr;

  char* const* arguments = call.arguments;
  // Nothing will redirect this program's paths to the mirror, so rewrite those in its arguments and
  // variables.
  if (is_uncontrolled && InMirror() && arguments != nullptr && arguments[0] != nullptr) {
    const size_t size = (Count(arguments) + 1) * sizeof(char*);
    auto** words = static_cast<const char**>(memcpy(alloca(size), arguments, size));
    arguments = const_cast<char* const*>(words);
    for (const char** word : {words + 1, entries}) {
      for (PathBuffer turned; *word != nullptr; ++word) {
        if (!TurnToMirror(*word, turned)) continue;
        const size_t length = turned.view().size() + 1;
        *word = static_cast<char*>(memcpy(alloca(length), turned.c_str(), length));
      }
    }
  }
  if (is_uncontrolled) NoteUncontrolledCall(binary.resolved.view(), arguments, call.captured);
  BeforeSpawn();
  const UntrappedCycles untrapped;
  return launch(path, arguments, const_cast<char* const*>(entries));
}

int Execute(const char* file, Lookup lookup, char* const* arguments, char* const* environment) {
  return Prepare(file, lookup, {arguments, environment},
                 [&](const char* path, char* const* words, char* const* prepared) {
                   EndProgram(/*ends=*/false);
                   return static_cast<int>(WithErrno(Raw(SYS_execve, path, words, prepared)));
                 });
}

// Calls `launch` with the variadic arguments of an execl as an array, and with the rest of the
// va_list, where execle has its environment.
template <typename Launch>
int WithArguments(const char* first, va_list rest, Launch launch) {
  va_list copy;
  va_copy(copy, rest);
  size_t count = 1;
  while (va_arg(copy, char*) != nullptr) ++count;
  va_end(copy);
  char** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return launch(arguments, rest);
}

}  // namespace

void BecomeTap(const char* program) {
  tap_target = program;
  tap_process = RealProcessId();
}

void RestartThroughTapIfKnown(char** arguments, char** environment) {
  const auto is_known = [](dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
    return static_cast<int>(
        IsListed(BaseName(library->dlpi_name), Shared().tapped_libraries, /*prefix=*/true));
  };
  // If AT_BASE is zero, the dynamic loader was run as the program, and /proc/self/exe names the
  // loader.
  PathBuffer self;
  if (getauxval(AT_BASE) != 0 && dl_iterate_phdr(is_known, nullptr) != 0 &&
      self.ReadLink("/proc/self/exe")) {
    Execute(self.c_str(), Lookup::kThroughTap, arguments, environment);
  }
}

HOOK(int, execve, const char* path, char* const* arguments, char* const* environment) {
  return Execute(path, Lookup::kPath, arguments, environment);
}

HOOK(int, execvpe, const char* file, char* const* arguments, char* const* environment) {
  return Prepare(file, Lookup::kSearch, {arguments, environment},
                 [&](const char* path, char* const* words, char* const* prepared) {
                   EndProgram(/*ends=*/false);
                   return NEXT(execvpe)(path, words, prepared);
                 });
}

HOOK(int, execv, const char* path, char* const* arguments) {
  return hook_execve(path, arguments, environ);
}

HOOK(int, execvp, const char* file, char* const* arguments) {
  return hook_execvpe(file, arguments, environ);
}

#define HOOK_EXECL(name, call)                                                               \
  HOOK(int, name, const char* file, const char* first, ...) {                                \
    va_list list;                                                                            \
    va_start(list, first);                                                                   \
    const int result = WithArguments(                                                        \
        first, list, [&](char** arguments, [[maybe_unused]] va_list rest) { return call; }); \
    va_end(list);                                                                            \
    return result;                                                                           \
  }
HOOK_EXECL(execl, hook_execv(file, arguments))
HOOK_EXECL(execlp, hook_execvp(file, arguments))
HOOK_EXECL(execle, hook_execve(file, arguments, va_arg(rest, char* const*)))

HOOK(int, posix_spawn_file_actions_init, posix_spawn_file_actions_t* actions) {
  if (actions == capturing_actions) capturing_actions = nullptr;
  return NEXT(posix_spawn_file_actions_init)(actions);
}

HOOK(int, posix_spawn_file_actions_adddup2, posix_spawn_file_actions_t* actions, int from, int to) {
  if (to == STDOUT_FILENO && from != to) capturing_actions = actions;
  return NEXT(posix_spawn_file_actions_adddup2)(actions, from, to);
}

#define HOOK_SPAWN(name, lookup)                                                                   \
  HOOK(int, name, pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,       \
       const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) {    \
    return Prepare(file, lookup,                                                                   \
                   {arguments, environment, actions != nullptr && actions == capturing_actions},   \
                   [&](const char* path, char* const* words, char* const* prepared) {              \
                     pid_t own = 0;                                                                \
                     pid_t* const id = child != nullptr ? child : &own;                            \
                     const int error =                                                             \
                         NEXT(name, "GLIBC_2.15")(id, path, actions, attributes, words, prepared); \
                     if (error == 0) NoteSpawned(*id);                                             \
                     return error;                                                                 \
                   });                                                                             \
  }
HOOK_SPAWN(posix_spawn, Lookup::kPath)
HOOK_SPAWN(posix_spawnp, Lookup::kSearch)

}  // namespace lockstep::engine::preload
