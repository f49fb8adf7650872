#include "compiler_core/probes/llvm/guest/target_flags.h"

#include <unistd.h>

#include <algorithm>

#include "compiler_core/probes/llvm/guest/command_line.h"

namespace lockstep::engine::llvm_probe {

void AddTargetFlags(const Compiler& compiler, const std::string& target,
                    std::vector<std::string>& arguments) {
  const CommandLine command(compiler, arguments);
  if (target == "cpu" || command.HasPrefix("mcpu")) return;
  const bool amd = target.starts_with("gfx");
  const auto has_word = [&](auto test) { return std::ranges::any_of(command.words(), test); };
  const bool has_own_triple = has_word([&](const std::string& word) {
    const std::string_view value = std::string_view(word).substr(word.find('=') + 1);
    return value.starts_with(amd ? "amdgcn" : "nvptx") && value.find('.') == std::string::npos;
  });

  if (compiler.tool == Tool::kLlc) {
    const bool has_triple = command.HasPrefix("mtriple") || command.HasPrefix("march");
    if (has_triple && !has_own_triple) return;
    std::vector<std::string> flags = {"-mcpu=" + target};
    if (!has_triple)
      flags.emplace_back(amd ? "-mtriple=amdgcn-amd-amdhsa" : "-mtriple=nvptx64-nvidia-cuda");
    arguments = command.With(flags);
    return;
  }
  if (!command.IsDriver() || command.HasPrefix("offload-arch") ||
      command.HasPrefix("cuda-gpu-arch") || command.HasPrefix("amdgpu-target"))
    return;
  if (has_own_triple) {
    if (!command.HasPrefix("march"))
      arguments = command.With({(amd ? "-mcpu=" : "-march=") + target});
    return;
  }
  const auto is_gpu_source = [](const std::string& word) {
    return word.ends_with(".cu") || word.ends_with(".hip");
  };
  if (!has_word(is_gpu_source) && !command.Has("xcuda") && !command.Has("xhip") &&
      !has_word([](const std::string& word) { return word == "cuda" || word == "hip"; }))
    return;
  arguments = command.With({"--offload-arch=" + target});
  // The file's name chooses the language, and the language the vendor.
  if (command.HasPrefix("x")) return;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (!is_gpu_source(*word) || word->ends_with(".hip") == amd) continue;
    word = arguments.insert(word, amd ? "-xhip" : "-xcuda") + 1;
    const bool has_more_inputs =
        std::any_of(word + 1, arguments.end(), [](const std::string& later) {
          return !later.starts_with('-') && access(later.c_str(), F_OK) == 0;
        });
    if (has_more_inputs) word = arguments.insert(word + 1, "-xnone");
  }
}

}  // namespace lockstep::engine::llvm_probe
