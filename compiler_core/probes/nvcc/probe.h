#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// nvcc, whose stages are the tools that it starts.
class NvccProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override;
  bool IsCompiler(const Process& process) const override;
  std::string StageName(const Step& step) const override;
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
  std::string Advice(const Step& step, Dimension cause) const override;
  std::vector<Remedy> Forbid(const Process& compiler, Shortcut shortcut) const override;
};

}  // namespace lockstep
