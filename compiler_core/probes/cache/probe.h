#pragma once

#include "compiler_core/probes/probe.h"

namespace lockstep {

// Keeps ccache and sccache from answering for a compiler.
class CacheProbe : public Probe {
 public:
  void AddNeeds(ProbeNeeds& needs) const override;
};

}  // namespace lockstep
