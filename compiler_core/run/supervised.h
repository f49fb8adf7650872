#pragma once

#include <chrono>
#include <functional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "compiler_core/run/supervisor/plan.h"

namespace lockstep {

// The programs and libraries that Lockstep puts into a run.
struct RuntimeFiles {
  // They lie in lib/lockstep, beside the folder of this program.
  static absl::StatusOr<RuntimeFiles> Locate();

  std::string supervisor() const { return folder + "/lockstep-supervisor"; }
  std::string tap() const { return folder + "/lockstep-tap"; }
  std::string library() const { return folder + "/liblockstep_preload.so"; }

  std::string folder;
};

struct SupervisorReport {
  int wait_status = 0;
  double cpu_seconds = 0;
  uint64_t peak_bytes = 0;
  bool addresses_pinned = true;
  // See RunRecord.
  std::set<std::string> killed;
  bool read_withheld_input = false;
  // Of a trial: the layers that could not be mounted.
  std::set<size_t> failed_layers;
};

// Carries out `plan` in `run_folder`, and returns when every process of it has ended. A zero
// `timeout` is none.
absl::StatusOr<SupervisorReport> Supervise(const RuntimeFiles& runtime, const Plan& plan,
                                           const std::string& run_folder,
                                           std::chrono::milliseconds timeout,
                                           const std::function<bool()>& stopped);

}  // namespace lockstep
