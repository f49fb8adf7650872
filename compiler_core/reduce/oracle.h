#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/reduce/reduce.h"
#include "compiler_core/session.h"

namespace lockstep {

struct Candidate {
  auto operator<=>(const Candidate&) const = default;

  // Takes the place of the input, in each run's private view.
  std::string content;
  std::vector<std::string> command;
};

// Says whether a candidate still has the finding. For one thread at a time.
class Oracle {
 public:
  Oracle(Session& session, const ReduceRequest& request)
      : session_(session), wanted_(request.finding), input_(request.input) {}

  // Comes first. Finds conditions that show the finding, and what they show.
  absl::Status Calibrate(const Candidate& original);
  // One for a failure. Otherwise two, which differ only in the cause, where that is known.
  const std::vector<Conditions>& conditions() const { return conditions_; }
  // Further ones that differ from the first in the same way.
  std::vector<Conditions> Alternatives() const;

  // By those runs' own traces.
  absl::StatusOr<bool> Shows(const Candidate& candidate);
  // By a whole explanation. If so, fills in the finding and what the runs gave.
  absl::StatusOr<bool> Confirm(const Candidate& candidate, Reduction& reduction);

  absl::StatusOr<std::shared_ptr<const Job>> JobFor(const Candidate& candidate);

 private:
  bool is_failure() const { return wanted_.kind() != v1::Finding::OUTPUT_DIFFERS; }
  std::vector<std::vector<Conditions>> ConditionsToTry() const;
  Lab NewLab() const;
  // What the runs show, in words that stay the same while the input shrinks.
  absl::StatusOr<std::set<std::string>> Symptoms(const Candidate& candidate);

  Session& session_;
  const v1::Finding wanted_;
  const std::string input_;
  std::vector<Conditions> conditions_;
  // Any one will do.
  std::set<std::string> symptoms_;
};

}  // namespace lockstep
