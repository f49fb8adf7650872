#pragma once

// Runs a command through the supervisor, the helper program that sets up a run's isolation.
//
// Supervise writes the Plan into the run's folder, starts the supervisor, and parses the report
// that it prints: lines of one word and a value. The supervisor's standard input is a pipe that
// this process holds open. Closing it, as happens on a time-out or if Lockstep dies, makes the
// supervisor end the run.

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/runtime_files.h"
#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine {

// A run's attempt to change or use a file. The run's private view of the file system may have
// refused it.
struct Attempt {
  enum Kind : uint8_t {
    kWrite,   // To make or change the file.
    kRemove,  // To delete, rename or replace it.
    kCall,    // To use a Unix socket or named pipe.
    kRead,    // To read a real file, although the run has written its own copy.
  };

  auto operator<=>(const Attempt&) const = default;

  Kind kind = kWrite;
  std::string path;
  // The errno that the preloaded library saw. It is zero in the supervisor's reports, since the
  // supervisor sees a call before it has a result.
  int error = 0;
};

struct SupervisorReport {
  int wait_status = 0;
  double cpu_seconds = 0;
  uint64_t peak_bytes = 0;
  bool addresses_pinned = true;
  // See RunRecord.
  std::set<std::string> killed;
  bool read_withheld_input = false;
  std::vector<Attempt> attempts;
  // A fixed port or abstract name that the run bound, in words. Empty if there is none.
  std::string bound;
  // For a plan that only tests the isolation: the folders on which no overlay could be mounted.
  std::set<std::string> failed_overlays;
};

// Carries out `plan` in `run_folder`, and returns once all of the run's processes have ended. A
// zero `timeout` means no limit.
absl::StatusOr<SupervisorReport> Supervise(const RuntimeFiles& runtime, const Plan& plan,
                                           const std::string& run_folder,
                                           std::chrono::milliseconds timeout,
                                           const std::function<bool()>& stopped);

}  // namespace lockstep::engine
