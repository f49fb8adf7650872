#pragma once

// Splits printed IR into subjects, and digests their text.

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
  // If a whole module was printed: its text, with each function reduced to one line.
  std::optional<std::string> module;
  // If neither a module nor a function was printed: some blocks of a function, such as a loop.
  std::string blocks;
};

Dump SplitDump(std::string_view text);

// Digests the text of one subject. Metadata (!7), attribute groups (#1) and temporary labels
// (.Ltmp3) are numbered across the whole module, so a change in one function would show in all
// later ones. These numbers, and printed addresses, are therefore renumbered in the order of their
// first use in `text`. The shape digest also renumbers local names, and leaves out use-list order.
SubjectDigests DigestText(std::string_view text, bool machine_code = false);

}  // namespace lockstep::engine::llvm_probe
