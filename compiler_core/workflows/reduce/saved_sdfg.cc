#include "compiler_core/workflows/reduce/saved_sdfg.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep::engine {
namespace {

// The first call that parts two runs, or the last that leaves one in ruins.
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

absl::StatusOr<std::vector<Run>> RunUnder(Session& session, const Job& job,
                                          std::span<const Conditions> conditions) {
  std::vector<RunRequest> requests;
  for (const Conditions& each : conditions) requests.push_back({std::make_shared<Job>(job), each});
  return session.RunAll(requests);
}

absl::StatusOr<bool> FailsIn(const std::string& stage, Session& session, const Job& script,
                             std::span<const Conditions> conditions) {
  ASSIGN_OR_RETURN(const std::vector<Run> runs, RunUnder(session, script, conditions));
  // The script says this once it has come as far as the stage.
  return !runs[0]->succeeded() && absl::StrContains(runs[0]->Printed(), "running " + stage);
}

// The script's objects lie elsewhere than the program's did, so the same two heaps may now agree.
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

absl::Status SaveSdfg(Session& session, const Job& job, const Oracle& oracle,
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
  for (const char* name : {kSavedSdfg, kSavedScript}) {
    const std::string& saved = alone.inputs[folder + "/" + name] = saving[0]->folder + "/" + name;
    absl::StatusOr<std::string> content = ReadFile(saved);
    if (!content.ok()) {
      const auto& notes = saving[0]->reports.failures;
      reduction.notes.push_back("no SDFG and script were saved" +
                                (notes.empty() ? "" : ": " + notes.back().what));
      return absl::OkStatus();
    }
    reduction.files[name] = *std::move(content);
  }
  ASSIGN_OR_RETURN(const bool shows, conditions.size() == 1
                                         ? FailsIn(finding.stage(), session, alone, conditions)
                                         : Varies(folder + "/after.txt", session, alone, oracle));
  reduction.notes.push_back(absl::StrCat(
      kSavedScript,
      shows ? " alone shows the finding"
            : " alone did not show the finding: the stage may need more than the SDFG holds"));
  return absl::OkStatus();
}

}  // namespace lockstep::engine
