#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/runtime_files.h"
#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine {

// A run's attempt to change or use a file, which its view may have refused.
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
  // The errno that the preloaded library saw. The supervisor sees a call before it has a result.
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
  // Of a trial: the folders on which no overlay could be mounted.
  std::set<std::string> failed_overlays;
};

// Carries out `plan` in `run_folder`, and returns when every process of it has ended. A zero
// `timeout` is none.
absl::StatusOr<SupervisorReport> Supervise(const RuntimeFiles& runtime, const Plan& plan,
                                           const std::string& run_folder,
                                           std::chrono::milliseconds timeout,
                                           const std::function<bool()>& stopped);

}  // namespace lockstep::engine
