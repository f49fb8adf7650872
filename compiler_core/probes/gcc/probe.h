#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// GCC's drivers, the programs that they start, and on request the passes in those.
class GccProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override;
  bool HasDeepTrace(const Step& step) const override;
  bool IsCompiler(const Process& process) const override;
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
};

}  // namespace lockstep
