#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// mlir-opt and its kin. Once the tap has traced one, it counts as one of LLVM's tools.
class MlirProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override {
    needs.tapped_programs.insert(needs.tapped_programs.end(), {"mlir-opt", "*-opt"});
  }
};

}  // namespace lockstep
