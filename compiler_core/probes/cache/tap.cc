// Bypasses the compiler caches ccache and sccache, so that every run really compiles.

#include "compiler_core/probes/tap/tap.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace lockstep::engine {
namespace {

void TapCache(const TapCall& call) {
  if (call.resolved.ends_with("/ccache")) {
    // Set the variable here, and not only at the start of the run, since the command may have
    // changed its environment.
    setenv("CCACHE_DISABLE", "1", /*replace=*/1);
    unsetenv("CCACHE_NODISABLE");
    call.Execute(call.arguments);
  }
  if (!call.resolved.ends_with("/sccache") || call.arguments.empty()) return;

  // sccache hands the work to a server, which may live outside the run. So run the compiler
  // directly.
  std::vector<std::string> arguments = call.arguments;
  const std::string called = arguments[0].substr(arguments[0].rfind('/') + 1);
  if (called == "sccache") {
    arguments.erase(arguments.begin());
    if (arguments.empty() || arguments[0].starts_with('-')) call.Execute(call.arguments);
    TapCall{.program = arguments[0]}.Execute(arguments);
  }
  // sccache was called through a link with a compiler's name. Run the next program of that name in
  // PATH.
  const char* variable = getenv("PATH");
  std::string_view path = variable != nullptr ? variable : "";
  while (!path.empty()) {
    const std::string_view folder = path.substr(0, path.find(':'));
    path.remove_prefix(std::min(folder.size() + 1, path.size()));
    arguments[0] = std::string(folder) + "/" + called;
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(arguments[0], error);
    if (!error && real.filename() != "sccache") TapCall{.program = arguments[0]}.Execute(arguments);
  }
}

[[maybe_unused]] const bool kIsRegistered = RegisterTap(TapCache);

}  // namespace
}  // namespace lockstep::engine
