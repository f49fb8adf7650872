#include "compiler_core/probes/command/probe.h"

#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

Remedy AddArgumentsTo(const Process& program, std::vector<std::string> arguments) {
  Remedy remedy = AddArguments(program, std::move(arguments));
  absl::StrAppend(&remedy.text, " to ", program.called());
  return remedy;
}

}  // namespace

bool IsBuildTool(const Process& process) {
  const std::string_view name = process.name();
  return !process.forked &&
         (name == "make" || name == "gmake" || name == "ninja" || name == "samu");
}

std::vector<Remedy> CommandProbe::Remedies(const Step& step, Dimension cause) const {
  const Process& process = step.process();
  std::vector<Remedy> remedies;
  const bool stamped = cause == Dimension::kTime || cause == Dimension::kFileTime;
  if (stamped && process.name() == "gzip") remedies.push_back(AddArgumentsTo(process, {"-n"}));
  if (process.name() == "tar") {
    if (stamped) remedies.push_back(AddArgumentsTo(process, {"--mtime=@0"}));
    if (cause == Dimension::kDirectoryOrder)
      remedies.push_back(AddArgumentsTo(process, {"--sort=name"}));
  }
  switch (cause) {
    case Dimension::kTime:
      remedies.push_back(SetVariables({{"SOURCE_DATE_EPOCH", "315532800"}}));
      break;
    case Dimension::kHashSeed:
      remedies.push_back(SetVariables(
          {{process.name().starts_with("perl") ? "PERL_HASH_SEED" : "PYTHONHASHSEED", "0"}}));
      break;
    case Dimension::kLocale:
      remedies.push_back(SetVariables({{"LC_ALL", "C"}}));
      remedies.push_back(SetVariables({{"TZ", "UTC"}}));
      remedies.push_back(SetVariables({{"LC_ALL", "C"}, {"TZ", "UTC"}}));
      break;
    case Dimension::kThreads:
      for (int at = step.index; at != kNoIndex; at = step.trace.processes[at].parent) {
        const Process& ancestor = step.trace.processes[at];
        if (IsBuildTool(ancestor)) remedies = {AddArgumentsTo(ancestor, {"-j1"})};
      }
      break;
    default:
      break;
  }
  return remedies;
}

}  // namespace lockstep
