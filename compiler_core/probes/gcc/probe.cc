#include "compiler_core/probes/gcc/probe.h"

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace lockstep {

void GccProbe::AddNeeds(ProbeNeeds& needs) const {
  needs.deeply_tapped_programs.insert(needs.deeply_tapped_programs.end(), {"cc1", "f951"});
}

bool GccProbe::HasDeepTrace(const Step& step) const {
  return step.process().name().starts_with("cc1") || step.process().name() == "f951";
}

bool GccProbe::IsCompiler(const Process& process) const {
  for (const std::string_view tool : {"gcc", "g++", "cc", "c++", "gfortran", "cpp"}) {
    if (IsTool(process.name(), tool)) return true;
  }
  return false;
}

std::vector<Remedy> GccProbe::Remedies(const Step& step, Dimension cause) const {
  const Process& gcc = step.unit();
  if (!IsCompiler(gcc)) return {};
  if (cause == Dimension::kPath) return {AddArguments(gcc, {"-ffile-prefix-map={tree}=."})};
  // GCC falls back on the time and its process id where it has no random numbers.
  const bool seeded = HasArgument(gcc, "-flto") || HasArgument(gcc, "--coverage") ||
                      HasArgument(gcc, "-fprofile-arcs") || cause == Dimension::kRandom;
  if (seeded && !SourceArgument(gcc).empty() &&
      (cause == Dimension::kRandom || cause == Dimension::kTime ||
       cause == Dimension::kProcessId)) {
    return {AddArguments(gcc, {absl::StrCat("-frandom-seed=", BaseName(SourceArgument(gcc)))})};
  }
  return {};
}

}  // namespace lockstep
