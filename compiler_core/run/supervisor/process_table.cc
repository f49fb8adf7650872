#include "compiler_core/run/supervisor/process_table.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "compiler_core/run/supervisor/system.h"

namespace lockstep::engine::supervisor {
namespace {

// Whether the process is traced by a follower (preload/follower.h), which is a fork of the tap. A
// debugger may keep a process stopped for as long as it likes.
bool IsFollowed(const std::string& folder) {
  constexpr std::string_view kField = "\nTracerPid:\t";
  const std::string status = ReadWhole(folder + "/status");
  const size_t at = status.find(kField);
  if (at == std::string::npos) return false;
  const long tracer = strtol(&status[at + kField.size()], nullptr, 10);
  return tracer == 0 || ReadWhole("/proc/" + std::to_string(tracer) + "/comm") == "lockstep-tap\n";
}

// The start of a `stat` file. Fields are numbered as in proc(5).
struct Stat {
  explicit Stat(const std::string& folder) {
    const std::string text = ReadWhole(folder + "/stat");
    const size_t name_end = text.rfind(") ");
    if (name_end == std::string::npos) return;
    state = text[name_end + 2];
    char* at = const_cast<char*>(text.c_str()) + name_end + 3;
    for (int i = 4; i <= kShowsWait; ++i) fields[i] = strtoll(at, &at, 10);
    const bool waits = (state == 'S' || state == 'D') && fields[kShowsWait] != 0;
    const std::string place = waits ? ReadWhole(folder + "/wchan") : "";
    const auto is_in = [&](const char* function) { return place.find(function) != place.npos; };
    // An uninterruptible wait is for a disk or a lock, and soon over. But the parent of a vfork
    // waits in that way for its child, which may itself be waiting for a turn.
    if (state == 'D') {
      busy = !is_in("clone") && !is_in("fork");
      return;
    }
    // Two kinds of sleeping process count as busy. One was preempted on its way into or out of a
    // wait, and has the wait channel "0". The other waits for the supervisor or a follower to
    // examine its system call, and is about to go on.
    busy = state == 'R' || (state == 't' && IsFollowed(folder)) || place == "0" || is_in("seccomp");
  }

  enum Field : uint8_t {
    kParent = 4,
    kFaults = 10,
    kUser = 14,
    kSystem = 15,
    kThreads = 20,
    kShowsWait = 35
  };
  char state = '\0';
  bool busy = false;
  int64_t fields[kShowsWait + 1] = {};
};

}  // namespace

bool ProcessTable::Read(int process, ProcessState& state) {
  static const int64_t kTicks = sysconf(_SC_CLK_TCK);
  const std::string folder = "/proc/" + std::to_string(process);
  const Stat stat(folder);
  if (stat.state == '\0') return false;
  const bool threaded = stat.fields[Stat::kThreads] > 1;
  state = {static_cast<int>(stat.fields[Stat::kParent]), stat.busy,
           !threaded && (stat.state == 'Z' || stat.state == 'X'),
           (stat.fields[Stat::kUser] + stat.fields[Stat::kSystem]) * 1000 / kTicks,
           stat.fields[Stat::kFaults]};
  if (!state.busy && threaded) {
    state.busy = std::ranges::any_of(NumberedEntries(folder + "/task"), [&](int thread) {
      return Stat(folder + "/task/" + std::to_string(thread)).busy;
    });
  }
  return true;
}

Snapshot ProcessTable::Scan(const std::function<bool(int)>& is_wanted) {
  const int self = getpid();
  Snapshot descendants;
  Snapshot unknown;
  std::unordered_set<int> strangers = {0};
  for (const int process : NumberedEntries("/proc")) {
    if (process == self) continue;
    if (strangers_.contains(process)) {
      strangers.insert(process);
    } else if (is_wanted && last_.contains(process) && !is_wanted(process)) {
      descendants[process] = last_[process];
    } else if (ProcessState state; Read(process, state)) {
      unknown[process] = state;
    }
  }
  // A process whose parent has just gone stays unknown until the next scan.
  for (size_t before = 0; before != unknown.size();) {
    before = unknown.size();
    std::erase_if(unknown, [&](const auto& entry) {
      const int parent = entry.second.parent;
      if (parent == self || descendants.contains(parent)) return descendants.insert(entry).second;
      return strangers.contains(parent) && strangers.insert(entry.first).second;
    });
  }
  strangers_ = std::move(strangers);
  return last_ = std::move(descendants);
}

}  // namespace lockstep::engine::supervisor
