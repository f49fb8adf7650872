#pragma once

// The files that a compiler's command line names. Clients and workers share this code so that they
// agree on what a compile may write.

#include <string>
#include <string_view>
#include <vector>

#include "proto/compile.pb.h"

namespace lockstep {

struct CompileCommand {
  // Reads the command's response files, such as @flags.txt, from this machine.
  explicit CompileCommand(const v1::CompileRequest& request);

  // Whether the path is a named output, lies beside one and has the same stem, or lies in a folder
  // that is named for outputs.
  bool Names(const std::string& path) const;

  // Whether the compile may return an artifact at this path: one that the command names, or any in
  // its working directory. Paths inside .git are never allowed.
  bool MayWrite(const std::string& path) const;

  std::string directory;
  // The arguments after the program, with each response file replaced by its words.
  std::vector<std::string> arguments;
  // These are absolute, but may lead through links. An output that ends in a slash is a folder.
  std::vector<std::string> option_files;
  std::vector<std::string> outputs;
};

// Whether a variable is left out of `CompileResult.variables`, because its effects are compared
// instead. For PATH, those are the programs that were found.
bool IsComparedByEffect(std::string_view variable);

// Stands in `CompileResult.variables` for what a program learns by asking about the machine. Its
// value is DescribeMachine().
inline constexpr char kMachineVariable[] = "(machine)";
std::string DescribeMachine();

}  // namespace lockstep
