#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// hipcc and hipRTC. The clang below hipcc is LlvmProbe's.
class HipProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override;
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
};

}  // namespace lockstep
