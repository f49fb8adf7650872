#pragma once

#include <functional>
#include <string_view>

#include "absl/time/time.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// The progress of a reduction. While it shrinks, that counts trials, and not their runs.
class TrialMeter {
 public:
  explicit TrialMeter(std::function<void(const v1::Progress&)> report)
      : report_(std::move(report)) {}

  // Only this may be called from several threads, and only during a trial or outside the count.
  void Pass(const v1::Progress& of_runs) const {
    if (!is_counting_) report_(of_runs);
  }

  void Begin(std::string_view input, absl::Time deadline);
  // After each trial.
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
