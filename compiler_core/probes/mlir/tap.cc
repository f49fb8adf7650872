// Traces mlir-opt and the tools that are built like it. The tool runs as a child that dumps its IR
// around every pass, and dump_reader.h reads the dumps.

#include "compiler_core/probes/tap/tap.h"

#include <algorithm>

#include "compiler_core/probes/llvm/guest/elf_file.h"
#include "compiler_core/probes/mlir/dump_reader.h"
#include "compiler_core/probes/tap/child.h"
#include "compiler_core/probes/tap/piped_output.h"

namespace lockstep::engine {
namespace {

// Whether the program is built on MlirOptMain. It either imports that function, or has "-opt" in
// its name and contains the names of its options.
bool IsMlirOpt(const std::string& path) {
  const llvm_probe::ElfFile program(path);
  return std::ranges::any_of(
             program.Imports(),
             [](std::string_view symbol) { return symbol.starts_with("_ZN4mlir11MlirOptMain"); }) ||
         (path.find("-opt", path.rfind('/')) != std::string::npos &&
          program.HasConstant("mlir-print-ir-after-all") && program.HasConstant("show-dialects"));
}

bool HasOption(const TapCall& call, std::string_view prefix) {
  return std::ranges::any_of(call.arguments, [&](std::string_view word) {
    return word.starts_with('-') && word.substr(word.starts_with("--") ? 2 : 1).starts_with(prefix);
  });
}

void TapMlir(const TapCall& call) {
  if (!IsMlirOpt(call.resolved) || call.directives.debugged) return;
  for (const std::string_view option : {"help", "version", "show-dialects", "list-passes"}) {
    if (HasOption(call, option)) return;
  }
  StageWriter writer;
  // Dumps that the user asked for could not be told from the tap's. The stage file stays empty,
  // which tells the engine that this compile was not traced.
  if (HasOption(call, "mlir-print-ir") || HasOption(call, "debug") || !writer.active()) return;

  const std::vector<std::string> options = {"--mlir-print-ir-before-all",
                                            "--mlir-print-ir-after-all"};
  std::vector<std::string> arguments = call.arguments;
  arguments.insert(std::ranges::find(arguments, "--"), options.begin(), options.end());
  MlirDumpReader reader(writer, /*many_modules=*/HasOption(call, "split-input-file"));
  PipedOutput output;
  const std::optional<int> status = RunReadingErrors(call, arguments, [&](std::string_view bytes) {
    PassOn(reader.Read(bytes), options);
    return true;
  });
  PassOn(reader.Finish(), options);
  output.Release();
  if (!status) return;
  // A test with this option expects the verifier to complain, so invalid IR is not a fault.
  if (!HasOption(call, "verify-diagnostics")) reader.BlameInvalidIr();
  if (status == 0) writer.Running("");
  EndAs(*status, /*signal_as_code=*/false);
}

[[maybe_unused]] const bool kIsRegistered = RegisterTap(TapMlir);

}  // namespace
}  // namespace lockstep::engine
