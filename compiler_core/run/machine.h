#pragma once

// Works out the machine that a run is shown: its CPUs, its memory, its inode numbers, its kernel
// and its user. The preloaded library answers calls from Control::Machine, and opens the files that
// are written here in place of those in /proc and /sys. Every value is one that a real machine
// could have, and promises nothing that this machine cannot do.

#include <string>

#include "absl/status/status.h"
#include "compiler_core/run/conditions.h"

namespace lockstep::engine {

// Why this machine cannot vary the dimension, as a clause. Empty if it can.
std::string WhyInvariable(Dimension dimension);

// The dimensions in `spared` make no demands on the run: see LocalRunner::RunSparingly.
Control::Machine MachineFor(const Conditions& conditions, const Dimensions& spared);

// Fills wire::kMachineFolder in the run's folder, and says so in `control`.
absl::Status WriteMachineFiles(const std::string& run_folder, Control& control);

}  // namespace lockstep::engine
