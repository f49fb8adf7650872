#include "compiler_core/probes/nvcc/probe.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

constexpr auto kOwnTools = std::to_array<std::string_view>(
    {"cudafe++", "cicc", "ptxas", "fatbinary", "nvlink", "bin2c", "ar", "tileiras"});
constexpr auto kShells = std::to_array<std::string_view>({"sh", "dash", "bash", "nvcc"});

bool IsOneOf(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool IsNvcc(const Process& process) { return process.name() == "nvcc"; }
bool IsJit(const Process& process) { return process.name() == "lockstep-jit"; }

}  // namespace

void NvccProbe::AddNeeds(ProbeNeeds& needs) const {
  // The driver's cache of compiled PTX.
  needs.variables["CUDA_CACHE_DISABLE"] = "1";
  if (!needs.target.empty()) needs.tapped_programs.emplace_back("nvcc");
}

bool NvccProbe::IsCompiler(const Process& process) const {
  return IsNvcc(process) || IsJit(process);
}

std::string NvccProbe::StageName(const Step& step) const {
  if (IsJit(step.unit())) return "driver JIT";
  const Process* tool = &step.unit();
  for (int at = step.index; at != step.unit_index; at = step.trace.processes[at].parent) {
    const Process& process = step.trace.processes[at];
    if (!process.forked && !IsOneOf(process.name(), kShells)) tool = &process;
  }
  if (tool == &step.unit() || IsOneOf(tool->name(), kOwnTools)) return std::string(tool->name());
  const char* action = "host link";
  if (HasArgument(*tool, "-c")) action = "host compile";
  if (HasArgument(*tool, "-E")) action = "preprocess";
  return absl::StrCat(action, " (", tool->called(), ")");
}

std::vector<Remedy> NvccProbe::Remedies(const Step& step, Dimension cause) const {
  const Process& nvcc = step.unit();
  if (!IsNvcc(nvcc)) return {};
  // Two files with one seed can get the same module id, and then fail to link.
  Remedy seed =
      AddArguments(nvcc, {absl::StrCat("-frandom-seed=", step.trace.Masked(SourceArgument(nvcc)))});
  absl::StrAppend(&seed.text, " (a different value for each file)");
  if (SourceArgument(nvcc).empty()) seed = AddArguments(nvcc, {"-frandom-seed=1"});
  if (cause == Dimension::kProcessId || cause == Dimension::kRandom || cause == Dimension::kTime) {
    Remedy both = seed;
    both.amendment.arguments.emplace_back("-objtemp");
    both.text.insert(sizeof "add", "-objtemp ");
    const Remedy temporaries = AddArguments(nvcc, {"-objtemp"});
    if (cause != Dimension::kProcessId) return {seed};
    return StageName(step).starts_with("host") ? std::vector{temporaries, seed, both}
                                               : std::vector{seed, both, temporaries};
  }
  if (cause == Dimension::kPath && !IsOneOf(StageName(step), kOwnTools)) {
    return {AddArguments(nvcc, {"-Xcompiler=-ffile-prefix-map={tree}=."})};
  }
  return {};
}

std::vector<Remedy> NvccProbe::Forbid(const Process& compiler, Shortcut shortcut) const {
  if (compiler.name() == "ptxas" && shortcut == Shortcut::kContraction)
    return {AddArguments(compiler, {"--fmad=false"})};
  if (!IsNvcc(compiler) || shortcut == Shortcut::kTranscendentals) return {};
  constexpr std::array kFlags = {"--fmad=false", "--ftz=false", "--prec-div=true",
                                 "--prec-sqrt=true"};
  return {AddArguments(compiler, {kFlags[static_cast<size_t>(shortcut)]})};
}

std::string NvccProbe::Advice(const Step& step, Dimension cause) const {
  if (!IsNvcc(step.unit()) || cause != Dimension::kPath || !IsOneOf(StageName(step), kOwnTools))
    return "";
  return "build in one fixed folder: nvcc has no flag that keeps the path out of line information "
         "or the names of anonymous namespaces";
}

}  // namespace lockstep
