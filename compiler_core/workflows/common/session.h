#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "compiler_core/binary/difference.h"
#include "compiler_core/engine.h"
#include "compiler_core/explain/explainer.h"
#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/run/scratch_keeper.h"
#include "compiler_core/workflows/common/request.h"

namespace lockstep::engine {

// Maps the path of a file in the tree to the path of another file that runs see in its place.
using StandIns = std::map<std::string, std::string>;

// What a session uses in place of the real thing.
struct Substitutes {
  StandIns files;
  // Arguments that programs get besides their own.
  std::vector<Directives::Addition> additions;
  // Makes all runs in place of this machine's LocalRunner, as a fake does in tests. It has no
  // private views, so nothing can be hidden from its runs. It must outlive the session.
  Runner* runner = nullptr;
};

// Makes all the runs of one request. A session wraps the runner: it hides the same paths from every
// run, keeps the scratch space small, reports progress, and stops the runs when the budget is spent
// or the request is cancelled. Runs must be released before their session is.
class Session : public Runner {
 public:
  // Validates the request and starts the clock of its budget.
  static absl::StatusOr<std::unique_ptr<Session>> Start(const v1::CheckRequest& request,
                                                        CheckSink& sink,
                                                        const std::atomic<bool>& cancelled,
                                                        const Substitutes& substitutes = {});

  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override;
  int width() const override { return runner_->width(); }

  // Reports what the next runs are for. `total` is the number planned, or zero if that is not
  // known.
  void Announce(v1::Progress::Phase phase, const std::string& text, int total);
  void AnnounceExperiments(const std::string& purpose);
  // Reports the check's verdict and first finding, before the experiments that explain them.
  void AnnounceVerdict(const v1::Check& check);

  // Call this with the check's runs before experiments are made on them. Experiments have to be
  // repeatable, and free jobs get their process ids in no fixed order. So all jobs take turns from
  // here on, unless that would be slow and a repeat of the first run agrees with it.
  absl::Status PrepareForExperiments(const explain::Evidence& evidence);

  // Stops varying the dimension, if it was varied. `why` is a clause for a note, or else empty.
  void Hold(Dimension dimension, std::string_view why);

  bool is_cancelled() const { return cancelled_; }
  // Infinite without a budget.
  absl::Duration TimeLeft() const { return deadline_ - absl::Now(); }
  binary::DifferenceOptions HowToShowDifferences() const;

  Setup& setup() { return setup_; }
  explain::Lab& lab() { return *lab_; }
  // Null if the session was handed another runner.
  const LocalRunner* local_runner() const { return local_runner_.get(); }

 private:
  Session(Setup setup, CheckSink& sink, const std::atomic<bool>& cancelled, absl::Duration budget);

  absl::Status StartLocalRunner();
  void Report(int finished);
  void ReportNews(const RunNews& news);

  Setup setup_;
  CheckSink& sink_;
  const std::atomic<bool>& cancelled_;
  const absl::Duration budget_;
  const absl::Time start_ = absl::Now();
  const absl::Time deadline_;
  std::unique_ptr<LocalRunner> local_runner_;
  std::unique_ptr<ScratchKeeper> keeper_;
  Runner* runner_ = nullptr;
  // Declared after the runners, so that the runs which it holds are destroyed before them.
  std::unique_ptr<explain::Lab> lab_;

  absl::Mutex mutex_;
  v1::Progress progress_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_news_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::engine
