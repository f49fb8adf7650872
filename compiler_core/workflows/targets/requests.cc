#include "compiler_core/workflows/targets/requests.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/runtime_files.h"
#include "base/status_macros.h"
#include "compiler_core/probes/pipelines/pipelines.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

constexpr int kMostTargets = 32;

absl::StatusOr<std::vector<std::string>> ReadTargets(const v1::CheckRequest& request) {
  if (request.targets_size() > kMostTargets)
    return absl::InvalidArgumentError(
        absl::StrCat("a check takes at most ", kMostTargets, " targets"));
  std::vector<std::string> targets;
  for (const std::string& target : request.targets()) {
    if (!RE2::FullMatch(target,
                        R"(cpu|sm_\d{2,3}[a-z]?|gfx\d[\da-f]{2,3}|gfx[\d-]{1,4}-generic)")) {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown target '", target, "': give cpu, or such as sm_90 or gfx942"));
    }
    if (std::ranges::count(targets, target) == 0) targets.push_back(target);
  }
  if (targets.empty() && !request.source().empty()) targets = {"sm_90", "gfx942"};
  for (const std::string& rule : request.only_for()) {
    if (!RE2::FullMatch(rule, ".+=(cpu|(sm|gfx|\\*).*)"))
      return absl::InvalidArgumentError(
          absl::StrCat("only-for takes NAME=TARGET, such as 'mma_*=sm_*', not '", rule, "'"));
  }
  return targets;
}

absl::Status UsePipeline(const std::string& target, v1::CheckRequest& request) {
  Variables variables;
  for (const auto* entries : {&request.fixed_environment(), &request.environment()})
    variables.merge(ParseVariables(std::vector(entries->begin(), entries->end())));
  ASSIGN_OR_RETURN(const RuntimeFiles runtime, RuntimeFiles::Locate());
  ASSIGN_OR_RETURN(const Pipeline pipeline, PipelineFor({request.source(), request.directory(),
                                                         target, variables, runtime.folder}));
  request.mutable_command()->Assign(pipeline.command.begin(), pipeline.command.end());
  if (request.outputs().empty() && !request.sources_only()) request.add_outputs(pipeline.outputs);
  request.clear_source();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<v1::CheckRequest>> SplitByTarget(const v1::CheckRequest& request) {
  if (!request.source().empty() && !request.command().empty())
    return absl::InvalidArgumentError("give a source or a command, not both");
  ASSIGN_OR_RETURN(const std::vector<std::string> targets, ReadTargets(request));
  if (targets.size() < 2 && !request.target_independent().empty())
    return absl::InvalidArgumentError("target-independent takes two targets or more");
  if (targets.empty()) return std::vector{request};
  std::vector<v1::CheckRequest> parts;
  for (const std::string& target : targets) {
    if (!request.source().empty() && !IsMeantFor(request, request.source(), target)) continue;
    v1::CheckRequest& part = parts.emplace_back(request);
    part.clear_targets();
    part.add_targets(target);
    for (auto* list : {part.mutable_command(), part.mutable_outputs(), part.mutable_ignores(),
                       part.mutable_fixed_environment()}) {
      for (std::string& word : *list) absl::StrReplaceAll({{"{target}", target}}, &word);
    }
    // A target-independent stage may be a pass that only a full trace shows.
    if (!request.target_independent().empty()) part.set_full_trace(true);
    if (!request.source().empty()) RETURN_IF_ERROR(UsePipeline(target, part));
  }
  if (parts.empty()) return absl::InvalidArgumentError("only-for leaves the source no target");
  return parts;
}

}  // namespace lockstep::engine
