#include "compiler_core/probes/cache/probe.h"

namespace lockstep {

void CacheProbe::AddNeeds(ProbeNeeds& needs) const {
  needs.tapped_programs.insert(needs.tapped_programs.end(), {"ccache", "sccache"});
  // For a copy of ccache under a compiler's name, which the tap does not see.
  needs.variables["CCACHE_DISABLE"] = "1";
}

}  // namespace lockstep
