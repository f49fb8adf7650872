#include "compiler_core/workflows/reduce/saved_ir.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep::engine {
namespace {

// For two runs: the first call that gave different IR for equal IR, or else the first that gave
// different IR at all. For one run: the last call that took valid IR and did not return valid IR.
std::optional<int> GuiltyCall(std::span<const Run> runs) {
  std::map<int, Reports::Call> others = runs.back()->reports.calls;
  std::optional<int> guilty;
  for (const auto& [number, call] : runs[0]->reports.calls) {
    if (runs.size() == 1) {
      if (call.valid_before && !call.valid_after) guilty = number;
    } else if (call.after != others[number].after) {
      if (call.before == others[number].before) return number;
      guilty = guilty.value_or(number);
    }
  }
  return guilty;
}

// The name of the saved IR in a run's folder. If there is none, that of a file that does not exist.
std::string SavedIrIn(const std::string& folder) {
  for (const std::string& name : ListDirectory(folder).value_or(std::vector<std::string>())) {
    if (name.starts_with("before.")) return name;
  }
  return "before";
}

absl::StatusOr<std::vector<Run>> RunUnder(Session& session, const Job& job,
                                          std::span<const Conditions> conditions) {
  std::vector<RunRequest> requests;
  for (const Conditions& each : conditions) requests.push_back({std::make_shared<Job>(job), each});
  return session.RunAll(requests);
}

absl::StatusOr<bool> FailsIn(const std::string& stage, Session& session, const Job& script,
                             std::span<const Conditions> conditions) {
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunUnder(session, script, conditions));
  // The script prints this just before the stage, so an earlier failure does not count.
  return !runs[0]->succeeded() && absl::StrContains(runs[0]->Printed(), "running " + stage);
}

// Whether the script's result differs between runs. Its objects have other addresses than those of
// the whole program, so the oracle's two heap layouts may agree here, and further ones are tried.
absl::StatusOr<bool> Varies(const std::string& result, Session& session, const Job& script,
                            const Oracle& oracle) {
  std::vector<std::vector<Conditions>> batches = {oracle.conditions()};
  for (const Conditions& other : oracle.Alternatives()) batches.push_back({other});
  std::set<uint64_t> digests;
  for (const std::vector<Conditions>& batch : batches) {
    ASSIGN_OR_RETURN(const std::vector<Run> runs, RunUnder(session, script, batch));
    for (const Run& run : runs) {
      if (const auto file = run->files.find(result); file != run->files.end())
        digests.insert(file->second.digest.low);
    }
    if (digests.size() != 1) break;
  }
  return digests.size() > 1;
}

}  // namespace

absl::Status SaveIr(Session& session, const Job& job, const Oracle& oracle,
                    const v1::Finding& finding, Reduction& reduction) {
  const std::vector<Conditions> conditions = oracle.conditions();
  Job watched = job;
  watched.directives.reproduce = Directives::Reproduce{finding.stage(), finding.unit()};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunUnder(session, watched, conditions));
  const std::optional<int> guilty = GuiltyCall(runs);
  if (!guilty) return absl::OkStatus();
  watched.directives.reproduce = Directives::Reproduce{finding.stage(), finding.unit(), *guilty};
  ASSIGN_OR_RETURN(const std::vector<Run> saving,
                   RunUnder(session, watched, {conditions.data(), 1}));

  const std::string folder = session.setup().runner.tree + "/lockstep-reproducer";
  Job alone{
      .command = {runs[0]->reports.calls.at(*guilty).interpreter, folder + "/" + kSavedScript},
      .directory = job.directory,
      .set = job.set};
  const std::string ir_name = SavedIrIn(saving[0]->folder);
  for (const std::string& name : {ir_name, std::string(kSavedScript)}) {
    const std::string& saved = alone.inputs[folder + "/" + name] = saving[0]->folder + "/" + name;
    absl::StatusOr<std::string> content = ReadFile(saved);
    if (!content.ok()) {
      const auto& notes = saving[0]->reports.failures;
      reduction.notes.push_back("no IR and script were saved" +
                                (notes.empty() ? "" : ": " + notes.back().what));
      return absl::OkStatus();
    }
    reduction.files[name] = *std::move(content);
  }
  reduction.saved_ir = ir_name;
  ASSIGN_OR_RETURN(const bool shows, conditions.size() == 1
                                         ? FailsIn(finding.stage(), session, alone, conditions)
                                         : Varies(folder + "/after.txt", session, alone, oracle));
  reduction.notes.push_back(absl::StrCat(
      kSavedScript,
      shows ? " alone shows the finding"
            : " alone did not show the finding: the stage may need more than the saved IR holds"));
  return absl::OkStatus();
}

}  // namespace lockstep::engine
