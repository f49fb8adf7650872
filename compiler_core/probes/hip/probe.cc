#include "compiler_core/probes/hip/probe.h"

namespace lockstep {

void HipProbe::AddNeeds(ProbeNeeds& needs) const {
  // Without it, hipcc asks the machine's GPUs.
  if (needs.target.starts_with("gfx")) needs.defaults["HCC_AMDGPU_TARGET"] = needs.target;
}

std::vector<Remedy> HipProbe::Remedies(const Step& step, Dimension /*cause*/) const {
  const auto& program = step.unit().compiled;
  if (!program || program->tool != "hiprtc") return {};
  // It compiles in a temporary folder, and clang makes a symbol of that folder's name.
  return {{"add -fuse-cuid=none to hipRTC's options", {program->tool, {"-fuse-cuid=none"}}}};
}

}  // namespace lockstep
