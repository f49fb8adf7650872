#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// Whether the process starts jobs that have nothing in common but files, as make and ninja do.
bool IsBuildTool(const Process& process);

// Remedies for common tools that are no compilers, and those that work on any program.
class CommandProbe : public Probe {
 public:
  std::vector<Remedy> Remedies(const Step& step, Dimension cause) const override;
};

}  // namespace lockstep
