// The main program of lockstep-tap: see tap.h.
//
// It has a second use. Without wire::kTapVariable, `lockstep-tap PROGRAM ARGUMENT0...` just
// executes PROGRAM. The runner starts every command in this way, so that the first program too goes
// through the preloaded library's exec hooks.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "compiler_core/probes/tap/tap.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

// Holds the program to which a remedy's arguments were last added, so that a driver that executes
// itself again does not get them twice.
constexpr char kAmendedVariable[] = "LOCKSTEP_AMENDED";

// Adds the arguments of the remedies that are being tried, if they are meant for this program.
void Amend(TapCall& call) {
  constexpr std::string_view kOutput = "{output}";
  if (const char* amended = getenv(kAmendedVariable);
      amended != nullptr && amended == call.resolved)
    return;
  const auto flag = std::ranges::find(call.arguments, "-o");
  const std::string output =
      std::filesystem::path(call.arguments.end() - flag >= 2 ? flag[1] : "a.out").filename();
  for (const auto& [program, arguments] : call.directives.additions) {
    if (!call.resolved.ends_with("/" + program)) continue;
    for (std::string argument : arguments) {
      if (const size_t at = argument.find(kOutput); at != std::string::npos)
        argument.replace(at, kOutput.size(), output);
      call.arguments.push_back(std::move(argument));
    }
    setenv(kAmendedVariable, call.resolved.c_str(), /*replace=*/1);
  }
}

[[noreturn]] void Main(std::span<char*> arguments) {
  const char* program = getenv(wire::kTapVariable);
  const char* run_folder = getenv(wire::kRunVariable);
  if (program == nullptr || run_folder == nullptr) {
    if (arguments.size() < 3) _exit(2);
    TapCall{.program = arguments[1]}.Execute({arguments.begin() + 2, arguments.end()});
  }
  std::error_code error;
  TapCall call{
      .program = program,
      .resolved = std::filesystem::canonical(program, error),
      .arguments = {arguments.begin(), arguments.end()},
      .run_folder = run_folder,
      .runtime_folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path(),
      .directives = ReadDirectives(run_folder)};
  Amend(call);
  TryRegisteredTaps(call);
  TapLlvm(call);
  call.Execute(call.arguments);
}

}  // namespace
}  // namespace lockstep::engine

int main(int count, char** arguments) {
  lockstep::engine::Main({arguments, static_cast<size_t>(count)});
}
