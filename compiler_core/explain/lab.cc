#include "compiler_core/explain/lab.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep {

std::string Subject::OutcomeOf(const RunRecord& run) const {
  if (!run.succeeded()) return "failed";
  std::string outcome;
  for (const auto& [name, output] : outputs(run)) {
    absl::StrAppend(&outcome, name, "\n", output.file.digest.Hex().data(),
                    output.file.is_link ? "l" : "", output.file.executable ? "x\n" : "\n");
  }
  return outcome;
}

Subject Subject::Only(std::set<std::string> names) const {
  return {job, [all = outputs, names = std::move(names)](const RunRecord& run) {
            Outputs kept = all(run);
            std::erase_if(kept, [&](const auto& entry) { return !names.contains(entry.first); });
            return kept;
          }};
}

Lab::Key Lab::KeyOf(const Trial& trial) {
  const RunRequest& request = trial.request;
  return {request.job,
          request.conditions,
          trial.repeat,
          request.bare,
          request.instructions,
          request.amendment.program,
          request.amendment.arguments,
          request.amendment.variables};
}

void Lab::Remember(const RunRequest& request, Run run) {
  runs_.emplace(KeyOf({request}), std::move(run));
}

absl::StatusOr<std::vector<Run>> Lab::Try(std::span<const Trial> trials,
                                          const std::string& purpose) {
  std::vector<Key> keys;
  std::vector<RunRequest> requests;
  for (const Trial& trial : trials) {
    Key key = KeyOf(trial);
    if (runs_.contains(key) || std::ranges::find(keys, key) != keys.end()) continue;
    keys.push_back(std::move(key));
    requests.push_back(trial.request);
  }
  if (!requests.empty()) {
    announce_(purpose, static_cast<int>(requests.size()));
    ASSIGN_OR_RETURN(const std::vector<Run> fresh, runner_.RunAll(requests));
    for (size_t i = 0; i < fresh.size(); ++i) {
      runs_[keys[i]] = fresh[i];
      experiments_.push_back({fresh[i], purpose});
    }
  }
  std::vector<Run> runs;
  for (const Trial& trial : trials) runs.push_back(runs_.at(KeyOf(trial)));
  return runs;
}

absl::StatusOr<std::vector<Run>> Lab::Try(const std::shared_ptr<const Job>& job,
                                          std::span<const Conditions> conditions,
                                          const std::string& purpose, int repeat) {
  std::vector<Trial> trials;
  for (const Conditions& each : conditions) trials.push_back({{job, each}, repeat});
  return Try(trials, purpose);
}

}  // namespace lockstep
