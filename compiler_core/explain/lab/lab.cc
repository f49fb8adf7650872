#include "compiler_core/explain/lab/lab.h"

#include <unistd.h>

#include <algorithm>

#include "base/status_macros.h"
#include "catalog/catalog.h"

namespace lockstep::engine::explain {

bool WatchedJob::Differ(const Run& first, const Run& second) const {
  const auto observe = [&](const RunRecord& run) {
    return run.succeeded() ? ObservationOf(outputs(run)) : Observation{.succeeded = false};
  };
  return !Agree(std::array{observe(*first), observe(*second)});
}

WatchedJob WatchedJob::Only(std::set<std::string> names) const {
  return {job, [all = outputs, names = std::move(names)](const RunRecord& run) {
            Outputs kept = all(run);
            std::erase_if(kept, [&](const auto& entry) { return !names.contains(entry.first); });
            return kept;
          }};
}

WatchedJob WatchedJob::Without(std::set<std::string> names) const {
  return {job, [all = outputs, names = std::move(names)](const RunRecord& run) {
            Outputs kept = all(run);
            std::erase_if(kept, [&](const auto& entry) { return names.contains(entry.first); });
            return kept;
          }};
}

Lab::Key Lab::KeyOf(const Trial& trial) {
  const RunRequest& request = trial.request;
  return {request.job,        request.conditions, trial.repeat,      request.bare,
          request.directives, request.change,     request.loop_trial};
}

void Lab::Remember(const RunRequest& request, Run run) {
  requests_.emplace(run, request);
  runs_.emplace(KeyOf({request}), std::move(run));
}

absl::StatusOr<std::vector<Run>> Lab::Try(std::span<const Trial> trials,
                                          const std::string& purpose) {
  std::vector<Key> keys;
  std::vector<RunRequest> requests;
  std::vector<std::string> purposes;
  const auto add = [&](const Trial& trial, const std::string& why) {
    Key key = KeyOf(trial);
    if (runs_.contains(key) || std::ranges::find(keys, key) != keys.end()) return;
    keys.push_back(std::move(key));
    requests.push_back(trial.request);
    purposes.push_back(why);
  };
  for (const Trial& trial : trials) add(trial, purpose);
  if (const size_t asked = requests.size(); asked != 0) {
    for (; !expected_.empty() && std::ssize(requests) < width(); expected_.pop_front())
      add(expected_.front().first, expected_.front().second);
    announce_(purpose);
    ASSIGN_OR_RETURN(const std::vector<Run> fresh, runner_.RunAll(requests));
    for (size_t i = 0; i < fresh.size(); ++i) {
      experiments_.push_back({fresh[i], purposes[i]});
      // An early run may have failed only because the batch was so large.
      if (i >= asked && !fresh[i]->succeeded()) continue;
      runs_[keys[i]] = fresh[i];
      requests_.emplace(fresh[i], requests[i]);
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

void Lab::Expect(std::span<const Trial> trials, const std::string& purpose) {
  for (const Trial& trial : trials) expected_.emplace_back(trial, purpose);
}

absl::StatusOr<std::array<Run, 2>> Lab::WithFiles(const WatchedJob& watched,
                                                  const std::array<Run, 2>& pair) {
  const auto lacks_files = [&](const Run& run) {
    return run->succeeded() && std::ranges::any_of(watched.outputs(*run), [](const auto& entry) {
             const WrittenFile& file = entry.second.file;
             return !file.is_link && access(file.location.c_str(), F_OK) != 0;
           });
  };
  if (std::ranges::none_of(pair, lacks_files) || !requests_.contains(pair[0]) ||
      !requests_.contains(pair[1]))
    return pair;
  // Negative numbers that were never used before make sure of two new runs.
  const int repeat = -1 - static_cast<int>(experiments_.size());
  const Trial trials[] = {{requests_.at(pair[0]), repeat}, {requests_.at(pair[1]), repeat - 1}};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, Try(trials, "repeat two runs to read their files"));
  return watched.Differ(runs[0], runs[1]) ? std::array{runs[0], runs[1]} : pair;
}

std::shared_ptr<const Job> Lab::Pinned(const std::shared_ptr<const Job>& job) {
  if (job->directives.sites) return job;
  std::shared_ptr<const Job>& known = pinned_jobs_[job];
  if (known != nullptr) return known;
  auto pinned = std::make_shared<Job>(*job);
  pinned->directives.sites = Directives::Sites();
  // Objects sort by their age, which only the seeded heap knows.
  pinned->set.merge(ParseVariables(Collect(&Manifest::heap_variables)));
  return known = std::move(pinned);
}

}  // namespace lockstep::engine::explain
