#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <unordered_set>

namespace lockstep::engine::supervisor {

struct ProcessState {
  int parent = 0;
  // Some thread is running, or waiting for a disk.
  bool busy = false;
  bool ended = false;
  int64_t cpu_milliseconds = 0;
  // The number of minor page faults. It changes when the process does nearly anything.
  int64_t faults = 0;

  bool operator==(const ProcessState&) const = default;
};

using Snapshot = std::map<int, ProcessState>;

// Finds this process's descendants in /proc. Not for threads to share.
class ProcessTable {
 public:
  // A process of the last scan for which `is_wanted` is false is not read again, and keeps its
  // state.
  Snapshot Scan(const std::function<bool(int)>& is_wanted = nullptr);

  // Reads one process. False if it is gone.
  static bool Read(int process, ProcessState& state);

 private:
  // Processes that are known not to descend from this one, and so need not be read again.
  std::unordered_set<int> strangers_;
  Snapshot last_;
};

}  // namespace lockstep::engine::supervisor
