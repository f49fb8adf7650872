#pragma once

// Splits printed IR into subjects and digests them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine::llvm_probe {

inline constexpr std::string_view kModuleBegins = "; ModuleID = ";
inline constexpr std::string_view kMachineCodeBegins = "# Machine code for function ";

// What one dump shows.
struct Dump {
  struct Function {
    std::string name;
    std::string text;
  };

  std::vector<Function> functions;
  // Whether the one function is machine code.
  bool machine_code = false;
  // If a whole module was printed: all but its functions, and one line for each of those.
  std::optional<std::string> module;
  // If neither was: some blocks of a function, such as a loop.
  std::string blocks;
};

Dump SplitDump(std::string_view text);

// Numbers that count through the module (of metadata, attribute groups and temporary labels) and
// addresses are replaced by the order in which `text` first has them.
SubjectDigests DigestText(std::string_view text, bool machine_code = false);

}  // namespace lockstep::engine::llvm_probe
