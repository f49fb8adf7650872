#include "compiler_core/probes/llvm/probe.h"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

bool IsClang(const Process& process) {
  return IsTool(process.name(), "clang") || IsTool(process.name(), "clang++") ||
         IsTool(process.name(), "amdclang") || IsTool(process.name(), "amdclang++");
}

bool CompilesForGpu(const Process& clang) {
  return std::ranges::any_of(clang.arguments, [](const std::string& argument) {
    return argument == "hip" || argument == "cuda" || argument == "-xhip" || argument == "-xcuda" ||
           argument.ends_with(".hip") || argument.ends_with(".cu");
  });
}

}  // namespace

void LlvmProbe::AddNeeds(ProbeNeeds& needs) const {
  needs.tapped_programs.insert(needs.tapped_programs.end(), {"clang", "opt", "llc", "amdclang"});
  needs.tapped_libraries.insert(needs.tapped_libraries.end(), {"libLLVM", "libclang-cpp"});
}

bool LlvmProbe::IsCompiler(const Process& process) const {
  // The tap knows a renamed copy by its content.
  return IsClang(process) || IsTool(process.name(), "opt") || IsTool(process.name(), "llc") ||
         !process.stage_files.empty();
}

std::string LlvmProbe::StageName(const Step& step) const {
  // Blame comes here only where no pass was seen. A compiler that failed then never got to one.
  const Process& process = step.process();
  if (IsCompiler(process) && process.failed() && !SourceArgument(process).empty())
    return "front end";
  return std::string(process.name());
}

std::vector<Remedy> LlvmProbe::Remedies(const Step& step, Dimension cause) const {
  const Process& unit = step.unit();
  if (IsTool(unit.name(), "opt") && cause == Dimension::kHeap && !HasArgument(unit, "-S")) {
    Remedy remedy = AddArguments(unit, {"-preserve-bc-uselistorder=false"});
    remedy.text += " to hide it (the pass stays as it is)";
    return {remedy};
  }
  if (!IsClang(unit)) return {};
  std::vector<Remedy> remedies;
  const bool path = cause == Dimension::kPath;
  if (CompilesForGpu(unit) && (path || cause == Dimension::kRandom)) {
    remedies.push_back(AddArguments(unit, {"-fuse-cuid=none"}));
  }
  if (path) remedies.push_back(AddArguments(unit, {"-ffile-prefix-map={tree}=."}));
  if (path && CompilesForGpu(unit)) {
    remedies.push_back(AddArguments(unit, {"-fuse-cuid=none", "-ffile-prefix-map={tree}=."}));
  }
  return remedies;
}

std::vector<Remedy> LlvmProbe::Forbid(const Process& compiler, Shortcut shortcut) const {
  if (!IsClang(compiler) || !CompilesForGpu(compiler)) return {};
  constexpr std::array kFlags = {"-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero",
                                 "-fhip-fp32-correctly-rounded-divide-sqrt",
                                 "-fhip-fp32-correctly-rounded-divide-sqrt",
                                 "-fno-gpu-approx-transcendentals"};
  return {AddArguments(compiler, {kFlags[static_cast<size_t>(shortcut)]}),
          AddArguments(compiler, {"-fno-fast-math"})};
}

}  // namespace lockstep
