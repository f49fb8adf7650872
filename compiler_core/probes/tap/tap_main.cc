// The main program of lockstep-tap: see tap.h.
//
// It has a second use. Without wire::kTapVariable, `lockstep-tap PROGRAM ARGUMENT0...` just
// executes PROGRAM. The runner starts every command in this way, so that the first program too goes
// through the preloaded library's exec hooks.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <span>

#include "compiler_core/probes/tap/tap.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

// Set once a remedy's arguments have been added, so that a driver that executes itself again does
// not get them twice.
constexpr char kAmendedVariable[] = "LOCKSTEP_AMENDED";

// Adds the arguments of the remedy that is being tried, if they are meant for this program.
void Amend(TapCall& call) {
  const std::optional<Directives::Addition>& addition = call.directives.addition;
  if (!addition || !call.resolved.ends_with("/" + addition->program)) return;
  call.arguments.insert(call.arguments.end(), addition->arguments.begin(),
                        addition->arguments.end());
  setenv(kAmendedVariable, "1", /*replace=*/1);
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
  if (getenv(kAmendedVariable) == nullptr) Amend(call);
  TryRegisteredTaps(call);
  TapLlvm(call);
  call.Execute(call.arguments);
}

}  // namespace
}  // namespace lockstep::engine

int main(int count, char** arguments) {
  lockstep::engine::Main({arguments, static_cast<size_t>(count)});
}
