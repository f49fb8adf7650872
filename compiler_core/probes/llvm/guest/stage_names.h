#pragma once

// What the plugin and the reader of dumps both know about the names of stages.

#include <string>
#include <string_view>

namespace lockstep::engine::llvm_probe {

inline constexpr std::string_view kFrontEnd = "front end";
// These stages hold the changes that a sequence of passes made to the module, and that no single
// pass can be blamed for.
inline constexpr std::string_view kEndOfFunctionPasses = "end of function passes";
inline constexpr std::string_view kEndOfCallGraphPasses = "end of call graph passes";
// The legacy pass that follows the one that emits a machine function.
inline constexpr std::string_view kAfterMachineEmitter = "Free MachineFunction";

inline std::string EmitterName(std::string_view what) {
  return "emitter (" + std::string(what) + ")";
}

// The emitter's name if this pass writes IR to the output, else "".
inline std::string_view IrEmitterName(std::string_view pass) {
  if (pass == "BitcodeWriterPass") return "emitter (bitcode writer)";
  if (pass == "ThinLTOBitcodeWriterPass") return "emitter (ThinLTO bitcode writer)";
  if (pass == "PrintModulePass") return "emitter (IR printer)";
  return "";
}

// Whether a legacy pass is one of those that -print-after-all adds.
inline bool IsLegacyPrinter(std::string_view pass) {
  return (pass.starts_with("Print ") && pass.ends_with(" IR")) || pass == "MachineFunction Printer";
}

// Whether a pass of the new pass manager only runs other passes.
inline bool IsContainer(std::string_view pass) {
  const std::string_view name = pass.substr(0, pass.find('<'));
  return name.ends_with("PassManager") || name.ends_with("PassAdaptor") ||
         name.ends_with("RepeatedPass") || name == "ModuleInlinerWrapperPass";
}

}  // namespace lockstep::engine::llvm_probe
