#include "compiler_core/probes/python/probe.h"

namespace lockstep {

void PythonProbe::AddNeeds(ProbeNeeds& needs) const {
  needs.search_path = {"PYTHONPATH", "python"};
  // Python's own allocator would keep its objects out of the seeded heap.
  needs.variables_for_heap["PYTHONMALLOC"] = "malloc";
}

bool PythonProbe::IsCompiler(const Process& process) const { return process.compiled.has_value(); }

std::string PythonProbe::StageName(const Step& /*step*/) const { return "compilation"; }

bool PythonProbe::HasSites(const Step& step) const {
  return step.process().name().starts_with("python");
}

}  // namespace lockstep
