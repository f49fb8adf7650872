#include "compiler_core/probes/registry.h"

#include <algorithm>

#include "compiler_core/probes/cache/probe.h"
#include "compiler_core/probes/command/probe.h"
#include "compiler_core/probes/gcc/probe.h"
#include "compiler_core/probes/hip/probe.h"
#include "compiler_core/probes/llvm/probe.h"
#include "compiler_core/probes/mlir/probe.h"
#include "compiler_core/probes/nvcc/probe.h"
#include "compiler_core/probes/python/probe.h"

namespace lockstep {

std::span<const Probe* const> AllProbes() {
  static const Probe* const kProbes[] = {
      new PythonProbe, new NvccProbe, new LlvmProbe,  new HipProbe,
      new MlirProbe,   new GccProbe,  new CacheProbe, new CommandProbe,
  };
  return kProbes;
}

const Probe* CompilerProbe(const Process& process) {
  if (process.forked) return nullptr;
  const auto found = std::ranges::find_if(
      AllProbes(), [&](const Probe* probe) { return probe->IsCompiler(process); });
  return found != AllProbes().end() ? *found : nullptr;
}

ProbeNeeds NeedsOfAllProbes(const std::string& target) {
  ProbeNeeds needs{.target = target};
  for (const Probe* probe : AllProbes()) probe->AddNeeds(needs);
  return needs;
}

}  // namespace lockstep
