#include "compiler_core/probes/python/probe.h"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

bool IsTritons(const Process& process) {
  return process.compiled && process.compiled->tool == "triton";
}

}  // namespace

void PythonProbe::AddNeeds(ProbeNeeds& needs) const {
  needs.search_path = {"PYTHONPATH", "python"};
  // Python's own allocator would keep its objects out of the seeded heap.
  needs.variables_for_heap["PYTHONMALLOC"] = "malloc";
}

bool PythonProbe::IsCompiler(const Process& process) const { return process.compiled.has_value(); }

std::string PythonProbe::StageName(const Step& /*step*/) const { return "compilation"; }

std::vector<Remedy> PythonProbe::Remedies(const Step& step, Dimension cause) const {
  // The step may be the ptxas that Triton started.
  if ((cause != Dimension::kPath && cause != Dimension::kFileTime) ||
      std::ranges::none_of(step.trace.processes, IsTritons))
    return {};
  return {SetVariables({{"TRITON_DISABLE_LINE_INFO", "1"}})};
}

std::vector<Remedy> PythonProbe::Forbid(const Process& compiler, Shortcut shortcut) const {
  if (!IsTritons(compiler) || shortcut != Shortcut::kContraction) return {};
  return {SetVariables({{"TRITON_DEFAULT_FP_FUSION", "0"}})};
}

// Triton's extension modules for calling the driver. Each holds the name of its temporary folder.
bool PythonProbe::IsScaffolding(std::string_view name) const {
  return std::ranges::any_of(
      std::array{"cuda_utils.cpython-", "hip_utils.cpython-", "__triton_launcher.cpython-"},
      [&](const char* start) { return name.starts_with(start); });
}

bool PythonProbe::HasSites(const Step& step) const {
  return step.process().name().starts_with("python");
}

}  // namespace lockstep
