#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// opt, llc and clang. Their passes are traced by the code in guest/.
class LlvmProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override;
  bool IsCompiler(const Process& process) const override;
  std::string StageName(const Step& step) const override;
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
  std::vector<Remedy> Forbid(const Process& compiler, Shortcut shortcut) const override;
};

}  // namespace lockstep
