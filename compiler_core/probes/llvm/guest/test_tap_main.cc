// Stands in for the compiler that TEST_COMPILER names, as the tap does in a run. A driver that is
// told -no-canonical-prefixes starts its children by argument 0, so they come through here too.

#include <cstdlib>
#include <filesystem>

#include "compiler_core/probes/tap/tap.h"
#include "compiler_core/trace/wire.h"

int main(int argc, char** argv) {
  const char* compiler = getenv("TEST_COMPILER");
  const char* runtime = getenv("TEST_RUNTIME");
  const char* run = getenv(lockstep::engine::wire::kRunVariable);
  if (compiler == nullptr || runtime == nullptr) return 2;
  const lockstep::engine::TapCall call = {
      .program = compiler,
      .resolved = std::filesystem::canonical(compiler),
      .arguments = {argv, argv + argc},
      .run_folder = run != nullptr ? run : "",
      .runtime_folder = runtime,
      .directives = lockstep::engine::ReadDirectives(run != nullptr ? run : "")};
  if (run != nullptr) lockstep::engine::TapLlvm(call);
  call.Execute(call.arguments);
}
