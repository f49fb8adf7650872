#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace lockstep {

// The programs and libraries that Lockstep puts into a run.
struct RuntimeFiles {
  // Finds them beside the main program, in PREFIX/lib/lockstep.
  static absl::StatusOr<RuntimeFiles> Locate();

  std::string supervisor() const { return folder + "/lockstep-supervisor"; }
  std::string tap() const { return folder + "/lockstep-tap"; }
  std::string library() const { return folder + "/liblockstep_preload.so"; }
  std::string mover() const { return folder + "/liblockstep_mover.so"; }

  std::string folder;
};

}  // namespace lockstep
