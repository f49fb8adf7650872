#include "compiler_core/run/preload/jobs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/reuse.h"
#include "compiler_core/run/preload/turns.h"
#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::preload {
namespace {

using wire::Event;

// A shell script can redirect only the descriptors up to this one.
constexpr int kLastRedirected = 9;

// The process that this memory belongs to. The child of a vfork shares it, and has another id.
int owner;
bool runs_jobs;
// make and ninja examine every target, and list its folder. They would wait for each job if they
// took turns for that. What they open or match with a wildcard counts as for any program.
bool is_build_tool;
// The process has not logged its open files yet.
bool is_new_job;
std::atomic<bool> had_turn;
std::atomic<bool> was_delayed;
// Python's importer has said that the next listing is its own, and the last one was.
std::atomic<bool> lists_for_import;
std::atomic<bool> listed_for_import;

// A compiler asks for thousands of paths. So their names are logged in batches, and a cache of
// hashes drops most repeats.
std::atomic_flag lookups_locked;
char lookups[2048];
size_t lookups_size;
std::atomic<uint32_t> lookups_seen[1024];

bool IsOrdered() { return Shared().threads != kSystemValue; }

std::atomic<int32_t>& RunnerSlot(int process) {
  return Shared().running_jobs[process % Control::kCounters];
}

void LogLookups(std::string_view names) {
  Log(Event::kLookups, {static_cast<uint64_t>(owner)}, {names});
}

void FlushLookups() {
  if (lookups_size != 0) LogLookups({lookups, lookups_size - 1});
  lookups_size = 0;
}

void NoteLookup(std::string_view name, uint64_t hash) {
  const uint64_t key = Mix(hash, owner);
  const auto tag = static_cast<uint32_t>(key >> 32);
  if (lookups_seen[key % std::size(lookups_seen)].exchange(tag) == tag) return;
  if (name.size() > size_t{2} * NAME_MAX) return;
  if (lookups_locked.test_and_set()) return LogLookups(name);
  if (lookups_size + name.size() >= sizeof lookups) FlushLookups();
  *std::ranges::copy(name, lookups + lookups_size).out = '\0';
  lookups_size += name.size() + 1;
  lookups_locked.clear();
}

std::string_view NameOf(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return BaseName(path);
}

// The last two components of a path, or the last alone if the one before it says nothing.
std::string_view TailOf(std::string_view path, std::string_view name) {
  const auto start = static_cast<size_t>(name.data() - path.data());
  const std::string_view folder = start < 2 ? "" : BaseName({path.data(), start - 1});
  if (folder.empty() || folder == "." || folder == "..") return name;
  return {folder.data(), folder.size() + 1 + name.size()};
}

// A process keeps its turn until it blocks, so it waits only once.
void AwaitUse(uint64_t hash) {
  if (Shared().contested.Has(hash)) {
    if (!had_turn.exchange(true)) AwaitTurnAtFile();
  } else if (Shared().delayed_uses.Has(hash) && !was_delayed.exchange(true)) {
    AwaitStandstill();
  }
}

void BeforeUse(const char* path) {
  if (!IsOrdered() || owner == 0 || IsInstalled(path)) return;
  const std::string_view name = NameOf(path);
  if (name.empty() || name == "." || name == "..") return;
  const std::string_view tail = TailOf(path, name);
  NoteLookup(tail, HashOfName(tail));
  AwaitUse(HashOfName(name));
}

// `pattern` is what a name in the folder has to match to make a difference.
void NoteListing(int folder, std::string_view pattern) {
  PathBuffer path;
  if (!IsOrdered() || !path.ReadPathOf(folder) || IsInstalled(path.view())) return;
  AwaitUse(HashOfName(path.view() == Shared().tree ? "." : BaseName(path.view())));
  Log(Event::kList, {}, {path.view(), pattern});
}

void NoteOpenFiles() {
  is_new_job = false;
  for (int fd = 0; fd <= kLastRedirected; ++fd) {
    struct stat info{};
    if (Raw(SYS_fstat, fd, &info) != 0 || !(S_ISFIFO(info.st_mode) || S_ISREG(info.st_mode)))
      continue;
    const bool reads = (Raw(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
    PathBuffer path;
    if ((reads && (fd != STDIN_FILENO || !S_ISFIFO(info.st_mode))) || !path.ReadPathOf(fd))
      continue;
    std::string_view name = path.view();
    if (IsWithin(name, RunFolder()) && !IsWithin(name, Shared().temporary_folder)) {
      if (BaseName(name) != kStdoutFile) continue;
      name = "-";
    }
    Log(Event::kHolds, {reads}, {name});
  }
}

}  // namespace

bool BeginProcess(bool forked) {
  owner = RealProcessId();
  lookups_size = 0;
  lookups_locked.clear();
  had_turn = was_delayed = false;
  if (!forked) {
    runs_jobs = IsListed(program_invocation_short_name, Shared().job_runners);
    is_build_tool = IsListed(program_invocation_short_name, "make gmake ninja samu");
  }
  if (int32_t stale = owner; !runs_jobs) RunnerSlot(owner).compare_exchange_strong(stale, 0);
  const int parent = static_cast<int>(Raw(SYS_getppid));
  is_new_job = IsOrdered();
  return IsOrdered() && parent != 0 && RunnerSlot(parent) == parent;
}

void NoteProgram() {
  if (runs_jobs && IsOrdered()) Log(Event::kRunsJobs, {});
  if (is_new_job) NoteOpenFiles();
}

void BeforeSpawn() {
  // Another job runner may have taken the slot since the last child.
  if (runs_jobs) RunnerSlot(owner) = owner;
}

void NoteSpawned(int child) {
  if (IsOrdered())
    Log(Event::kSpawned,
        {static_cast<uint64_t>(child), static_cast<uint64_t>(RealTime(CLOCK_MONOTONIC))});
}

void NoteReaped(int child, bool awaited) {
  if (IsOrdered())
    Log(Event::kReaped,
        {static_cast<uint64_t>(child), static_cast<uint64_t>(RealTime(CLOCK_MONOTONIC)), awaited});
}

void BeforeLookup(const char* path) {
  if (strcmp(path, wire::kImportMarker) == 0) lists_for_import = true;
  if (!is_build_tool) BeforeUse(path);
}

void BeforeReading(const char* path) {
  if (is_build_tool) BeforeUse(path);
}

void BeforeChange(const char* path) {
  if (IsOrdered() && path != nullptr && !is_build_tool && !had_turn &&
      Shared().delayed_changes.Has(HashOfName(NameOf(path))) && !was_delayed.exchange(true))
    AwaitStandstill();
}

void BeforeListing(int folder) {
  if (is_build_tool) return;
  listed_for_import = lists_for_import.exchange(false);
  if (!listed_for_import) return NoteListing(folder, "*");
  for (const char* pattern : {"*.py", "*.so"}) NoteListing(folder, pattern);
}

void BeforeGlob(const char* pattern) {
  const size_t fixed = strcspn(pattern, "*?[");
  if (pattern[fixed] == '\0') return BeforeUse(pattern);
  PathBuffer folder;
  const size_t slash = std::string_view(pattern, fixed).rfind('/');
  folder << (slash == std::string_view::npos ? "." : std::string_view(pattern, slash + 1));
  const long listed = Raw(SYS_openat, AT_FDCWD, folder.c_str(), O_PATH | O_CLOEXEC);
  if (listed < 0) return BeforeUse(folder.c_str());
  const char* rest = pattern + (slash + 1);
  NoteListing(static_cast<int>(listed), {rest, strcspn(rest, "/")});
  Raw(SYS_close, listed);
}

void NoteListedByCreation(std::string_view folder) {
  if (IsOrdered() && !is_build_tool && !listed_for_import) Log(Event::kList, {1}, {folder, "*"});
}

void EndProgram(bool ends) {
  if (!IsOrdered()) return;
  if (const int self = RealProcessId(); self != owner) {
    // The parent of a vfork cannot log its child, since vfork has no hook.
    if (!ends) NoteSpawned(self);
    return;
  }
  if (ends && is_new_job) NoteOpenFiles();
  if (lookups_locked.test_and_set()) return;
  FlushLookups();
  lookups_locked.clear();
}

HOOK(pid_t, fork) {
  BeforeSpawn();
  const pid_t child = NEXT(fork)();
  if (child > 0) NoteSpawned(child);
  return child;
}

}  // namespace lockstep::engine::preload
