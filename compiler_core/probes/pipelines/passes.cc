#include "compiler_core/probes/pipelines/passes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/subprocess.h"
#include "compiler_core/probes/llvm/guest/compiler.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

// The passes that "-O2" or "-passes=default<O2>" stands for. Empty if opt does not say.
std::string Spelled(const std::string& opt, const std::string& option) {
  const std::string command[] = {
      opt, option, "-print-pipeline-passes", "-disable-output", "-disable-verify", "/dev/null"};
  return std::string(absl::StripAsciiWhitespace(CaptureOutput(command).value_or("")));
}

}  // namespace

std::vector<std::string> CutPasses(std::vector<std::string> command, const std::string& program,
                                   PipelineMinimizer minimize,
                                   absl::FunctionRef<bool(const std::vector<std::string>&)> holds) {
  const auto compiler = llvm_probe::IdentifyCompiler(program);
  const bool is_llvm = compiler && compiler->tool == llvm_probe::Tool::kOpt;
  if (!is_llvm && !absl::StrContains(BaseName(program), "-opt")) return command;
  for (size_t at = command.size() - 1; at > 0; --at) {
    const auto holds_with = [&](const std::string& word) {
      std::vector<std::string> changed = command;
      changed[at] = word;
      if (word.empty()) changed.erase(changed.begin() + static_cast<ptrdiff_t>(at));
      if (!holds(changed)) return false;
      command = std::move(changed);
      return true;
    };
    if (is_llvm && RE2::FullMatch(command[at], "--?(O[0-3sz]|(passes|p)=.*default<.*)")) {
      if (const std::string passes = Spelled(program, command[at]); !passes.empty())
        holds_with("-passes=" + passes);
    }
    std::string option;
    std::string pipeline = command[at];
    if (RE2::FullMatch(command[at], "(--?(?:passes|p|pass-pipeline)=)(.*)", &option, &pipeline) ||
        RE2::FullMatch(command[at - 1], "--?(passes|p|pass-pipeline)")) {
      minimize(pipeline, [&](const std::string& less) { return holds_with(option + less); });
    } else if (command[at].starts_with('-') && command[at].size() > 2 && command[at] != "-passes") {
      // Any other option may name a pass, as in "--canonicalize".
      holds_with("");
    }
  }
  return command;
}

}  // namespace lockstep::engine
