#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// GCC's drivers, traced as far as the programs that they start.
class GccProbe : public Probe {
 public:
  bool IsCompiler(const Process& process) const override;
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
};

}  // namespace lockstep
