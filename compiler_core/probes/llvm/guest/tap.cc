#include "compiler_core/probes/tap.h"

#include <cstdlib>
#include <optional>
#include <string>

#include "compiler_core/probes/llvm/guest/compiler.h"

namespace lockstep {

void TapLlvm(const TapCall& call) {
  const std::optional<llvm_probe::Compiler> compiler = llvm_probe::IdentifyCompiler(call.resolved);
  const std::string plugin = call.runtime_folder + "/liblockstep_llvm22.so";
  if (!compiler || !CanLoadPlugin(*compiler, plugin)) return;
  const char* others = getenv("LD_PRELOAD");
  setenv("LD_PRELOAD", (others != nullptr ? others + (":" + plugin) : plugin).c_str(), 1);
  call.Execute(call.arguments);
}

}  // namespace lockstep
