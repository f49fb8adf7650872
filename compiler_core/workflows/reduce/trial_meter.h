#pragma once

#include <functional>
#include <string_view>

#include "absl/time/time.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// Reports the progress of a reduction. Between Begin and End it counts candidates, with an estimate
// of how many are left. At other times it passes on the progress of the runs.
class TrialMeter {
 public:
  explicit TrialMeter(std::function<void(const v1::Progress&)> report)
      : report_(std::move(report)) {}

  // Takes the progress of the runs. It may be called from several threads, but not at the same time
  // as another method.
  void Pass(const v1::Progress& of_runs) const {
    if (!is_counting_) report_(of_runs);
  }

  void Begin(std::string_view input, absl::Time deadline);
  // Call this after each candidate, with the smallest input so far.
  void Count(std::string_view smallest);
  void End() { is_counting_ = false; }

 private:
  void Report(std::string_view smallest) const;

  const std::function<void(const v1::Progress&)> report_;
  bool is_counting_ = false;
  absl::Time began_;
  absl::Time deadline_;
  int64_t trials_ = 0;
};

}  // namespace lockstep::engine
