#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "compiler_core/binary/difference.h"
#include "compiler_core/engine.h"
#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/run/scratch_keeper.h"
#include "compiler_core/workflows/common/request.h"

namespace lockstep::engine {

// Files of the tree, each with where another lies that every run sees in its place.
using StandIns = std::map<std::string, std::string>;

// The runs of one request: it reports their progress, and ends them when the budget is spent.
class Session : public Runner {
 public:
  // The budget counts from now.
  static absl::StatusOr<std::unique_ptr<Session>> Start(const v1::CheckRequest& request,
                                                        CheckSink& sink,
                                                        const std::atomic<bool>& cancelled,
                                                        const StandIns& stand_ins = {});

  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override;
  int width() const override { return runner_->width(); }

  // Starts a count of `total` runs. Zero if that is not known.
  void Announce(v1::Progress::Phase phase, const std::string& text, int total);
  // Adds experiments to the count.
  void AnnounceBatch(const std::string& purpose, int runs);

  // Infinite without a budget.
  absl::Duration TimeLeft() const { return deadline_ - absl::Now(); }
  binary::DifferenceOptions HowToShowDifferences() const;

  Setup& setup() { return setup_; }
  explain::Lab& lab() { return *lab_; }
  const LocalRunner& runner() const { return *runner_; }

 private:
  Session(Setup setup, CheckSink& sink, const std::atomic<bool>& cancelled, absl::Duration budget);

  void Report(int finished);

  Setup setup_;
  CheckSink& sink_;
  const std::atomic<bool>& cancelled_;
  const absl::Duration budget_;
  const absl::Time deadline_;
  std::unique_ptr<LocalRunner> runner_;
  std::unique_ptr<ScratchKeeper> keeper_;
  std::unique_ptr<explain::Lab> lab_;  // After `runner_`, since its runs have to go first.

  absl::Mutex mutex_;
  v1::Progress progress_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::engine
