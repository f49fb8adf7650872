// Stops srun and sbatch before they start anything. Slurm's daemon starts their tasks, so those
// would be outside the run: not traced, and free to change the user's real files.

#include "compiler_core/probes/tap/tap.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "compiler_core/trace/message.h"

namespace lockstep::engine {
namespace {

void TapSlurm(const TapCall& call) {
  const std::string name = call.resolved.substr(call.resolved.rfind('/') + 1);
  const char* allowed = getenv("LOCKSTEP_ALLOW_WRITES");
  const auto only_asks = [](const std::string& word) {
    return word == "--version" || word == "-V";
  };
  if ((name != "srun" && name != "sbatch") ||
      (allowed != nullptr && std::string_view(allowed) == "/") ||
      (call.arguments.size() == 2 && std::ranges::any_of(call.arguments, only_asks)))
    return;
  SendReport(
      call.run_folder,
      {"refusal",
       {{"text",
         name + " would start its tasks outside the check, where they are not traced and can "
                "change your files. Put it in front, as in `srun -n 1 lockstep check --ranks -- "
                "torchrun ...`, or accept the risk with LOCKSTEP_ALLOW_WRITES=/"}}});
  _exit(1);
}

[[maybe_unused]] const bool kIsRegistered = RegisterTap(TapSlurm);

}  // namespace
}  // namespace lockstep::engine
