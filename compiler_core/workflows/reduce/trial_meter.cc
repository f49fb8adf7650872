#include "compiler_core/workflows/reduce/trial_meter.h"

#include <algorithm>
#include <cmath>

#include "absl/time/clock.h"
#include "base/text.h"

namespace lockstep::engine {
namespace {

// A rule of thumb: large cuts come first and cheaply, and most trials go into the last few lines.
int64_t TrialsToShrink(size_t bytes) { return std::llround(2 * std::sqrt(bytes)); }

}  // namespace

void TrialMeter::Begin(std::string_view input, absl::Time deadline) {
  is_counting_ = true;
  began_ = absl::Now();
  deadline_ = deadline;
  Report(input);
}

void TrialMeter::Count(std::string_view smallest) {
  if (!is_counting_) return;
  ++trials_;
  Report(smallest);
}

void TrialMeter::Report(std::string_view smallest) const {
  int64_t left = TrialsToShrink(smallest.size());
  if (const absl::Time now = absl::Now(); trials_ != 0)
    left = std::clamp<int64_t>((deadline_ - now) / ((now - began_) / trials_), 0, left);
  v1::Progress progress;
  progress.set_phase(v1::Progress::EXPLAINING);
  progress.set_text("down to " + Counted(smallest.size(), "byte"));
  progress.set_done(trials_);
  progress.set_total(trials_ + left);
  report_(progress);
}

}  // namespace lockstep::engine
