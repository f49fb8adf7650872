#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// Compilers in a Python process: DaCe, GT4Py, Triton and numba-cuda. guest/ traces them.
class PythonProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override;
  bool IsCompiler(const Process& process) const override;
  std::string StageName(const Step& step) const override;
  bool IsScaffolding(std::string_view name) const override;
  bool HasSites(const Step& step) const override;
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
  std::vector<Remedy> Forbid(const Process& compiler, Shortcut shortcut) const override;
};

}  // namespace lockstep
