#include "compiler_core/probes/probe.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep {

std::string Probe::StageName(const Step& step) const { return std::string(step.process().name()); }

Remedy AddArguments(const Process& program, std::vector<std::string> arguments) {
  return {absl::StrCat("add ", absl::StrJoin(arguments, " ")),
          {std::string(program.name()), std::move(arguments)}};
}

Remedy SetVariables(Variables variables) {
  return {absl::StrCat("set ", absl::StrJoin(ListVariables(variables), " ")),
          {.variables = std::move(variables)}};
}

bool IsTool(std::string_view name, std::string_view tool) {
  if (!name.ends_with(tool)) {
    name = name.substr(0, name.find_last_not_of("0123456789.") + 1);
    if (name.ends_with('-')) name.remove_suffix(1);
  }
  if (!name.ends_with(tool)) return false;
  name.remove_suffix(tool.size());
  // A target has several parts; a single one makes another tool, such as mlir-opt.
  return name.empty() || (name.ends_with('-') && std::ranges::count(name, '-') > 1);
}

bool HasArgument(const Process& process, std::string_view argument) {
  return std::ranges::find(process.arguments, argument) != process.arguments.end();
}

std::string_view SourceArgument(const Process& process) {
  static constexpr auto kEndings = std::to_array<std::string_view>(
      {".c", ".cc", ".cpp", ".cxx", ".c++", ".cppm", ".cu",  ".hip", ".cl", ".ll",  ".bc",  ".mir",
       ".i", ".ii", ".s",   ".m",   ".mm",  ".f",    ".f90", ".ptx", ".h",  ".hpp", ".mlir"});
  static constexpr auto kTakeFiles = std::to_array<std::string_view>(
      {"-o", "--output-file", "-include", "-imacros", "-MF", "-MT", "-MQ", "-main-file-name",
       "-mlink-builtin-bitcode", "-mlink-bitcode-file"});
  for (size_t i = 1; i < process.arguments.size(); ++i) {
    const std::string& argument = process.arguments[i];
    if (std::ranges::find(kTakeFiles, argument) != kTakeFiles.end()) {
      ++i;
    } else if (const size_t dot = argument.rfind('.');
               dot != std::string::npos && !argument.starts_with('-') &&
               std::ranges::find(kEndings, absl::AsciiStrToLower(argument.substr(dot))) !=
                   kEndings.end()) {
      return argument;
    }
  }
  return "";
}

}  // namespace lockstep
