#pragma once

// The Runner that runs commands on this machine.
//
// One run goes through these steps:
// - MakePlaces creates the run's folder, and decides where the run sees the tree.
// - PrepareView and PrepareCommand fill the copies, and write the supervisor's plan and the files
//   that the preloaded library and the probes read.
// - The supervisor runs the command.
// - Inspect reads the trace, and looks for writes that the view refused.
// - Collect digests the files that the run wrote.
//
// RunAll runs a batch on several threads. It throws the batch away and starts again in two cases:
// the view refused a write and has been widened, or the runs got in each other's way and fewer will
// go at once. The view only widens a limited number of times, and the width only falls, so this
// ends. A single run is made again if its jobs raced without being ordered: see job_order.h.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/scratch.h"
#include "compiler_core/run/isolation.h"
#include "compiler_core/run/job_order.h"
#include "compiler_core/run/live_run.h"
#include "compiler_core/run/memory.h"
#include "compiler_core/run/persona.h"
#include "compiler_core/run/runner.h"
#include "compiler_core/run/supervised.h"

namespace lockstep::engine {

struct RunnerSettings {
  std::string tree;
  // Folders outside the tree that the command is likely to write to.
  std::vector<std::string> folders;
  Variables variables;
  // Further variables for runs with a seeded heap. Those in `variables` take precedence.
  Variables variables_for_heap;
  // See the fields of these names in CheckRequest.
  std::string standard_input;
  bool standard_input_withheld = false;
  unsigned umask = 022;
  uint64_t seed = 0;
  int jobs = 1;
  // The time limit for each run. Zero means none.
  std::chrono::milliseconds timeout{};
  Isolation::Kind best_isolation = Isolation::Kind::kOverlay;
  bool needs_other_locale = false;
  // The order that the first run gets.
  JobOrder job_order;
  // These callbacks are called from any thread. The first says whether a run's standard output is
  // compared.
  std::function<bool(const RunRecord&)> traces_standard_output = [](const RunRecord&) {
    return false;
  };
  // Says whether a file that the run wrote is only a tool's own record, such as a log.
  std::function<bool(const RunTrace&, const std::string&)> is_bookkeeping =
      [](const RunTrace&, const std::string&) { return false; };
  std::function<bool()> cancelled;
  std::function<void()> run_finished;
  // Called about once a second for each run that is going on.
  std::function<void(const RunNews&)> on_news;
};

class Isolator;
class TreeCopy;

// Only one thread at a time may call RunAll. The runs that it returns must be destroyed before the
// runner is.
class LocalRunner : public Runner {
 public:
  static absl::StatusOr<std::unique_ptr<LocalRunner>> Create(RunnerSettings settings);
  ~LocalRunner() override;

  absl::StatusOr<std::vector<Run>> RunAll(std::span<const RunRequest> requests) override;
  int width() const override;

  // Makes all jobs of later runs take turns.
  void OrderAllJobs();

  const Isolation& isolation() const;
  const RuntimeFiles& runtime() const { return runtime_; }
  // Where each run sees its own folder.
  std::string ShownRunFolder() const { return scratch_->path() + "/run"; }
  // A folder that lasts as long as the runner, and that every run can read.
  const std::string& scratch() const { return scratch_->path(); }
  // Whether a run's writes to `path` stay in its view, and so leave the real file alone.
  bool IsPrivate(std::string_view path) const;
  // Whether `path` can be among RunRequest::hidden.
  bool CanHide(std::string_view path) const;
  // Sentences for the user on what could not be isolated or held still in the runs so far.
  std::vector<std::string> Notes() const;
  // The dimensions whose demands the command did not put up with: see RunSparingly.
  Dimensions spared() const;
  // Whether address randomisation was off in every run so far that asked for that.
  bool addresses_pinned() const { return addresses_pinned_; }
  // An error if the dimension `locale` can vary only the time zone.
  const absl::Status& other_locale_status() const { return other_locale_.status(); }

 private:
  struct Places;
  struct Slot;
  using Stopped = std::function<bool()>;

  explicit LocalRunner(RunnerSettings settings);

  // Widens the view for the writes that it refused in the last batch. Returns whether there were
  // any.
  absl::StatusOr<bool> WidenView();
  absl::StatusOr<std::vector<Run>> RunBatch(std::span<const RunRequest> requests);
  // A correct command may miss its own time-outs on a slower machine, refuse an older processor, or
  // need its user's id. So if a run fails with such demands, and twice, but succeeds without them,
  // that run counts instead, and all later ones are spared those demands.
  absl::StatusOr<Run> RunSparingly(const RunRequest& request, Slot& slot, const Stopped& stopped);
  absl::StatusOr<Run> RunOverLeftovers(RunRequest request, Slot& slot, const Stopped& stopped);
  absl::StatusOr<Run> RunInOrder(const RunRequest& request, Slot& slot, const Stopped& stopped);
  absl::StatusOr<Run> RunAndDiagnose(const RunRequest& request, const JobOrder& order, Slot& slot,
                                     const Stopped& stopped);
  absl::StatusOr<Run> RunOne(const RunRequest& request, const JobOrder& order, Plan::Watch watch,
                             Slot& slot, const Stopped& stopped);
  absl::StatusOr<Places> MakePlaces(const RunRequest& request);
  absl::StatusOr<Plan> PrepareView(const RunRequest& request, const Places& places, Slot& slot);
  absl::Status PrepareCommand(const RunRequest& request, const JobOrder& order,
                              const Places& places, Plan& plan, RunRecord& record);
  // Reads the trace. Returns an error if the run does not count, as when the view refused a write.
  absl::Status Inspect(const Places& places, const SupervisorReport& report, RunRecord& record);
  absl::Status Collect(const Places& places, const Plan& plan, const RunRequest& request,
                       RunRecord& record);
  // Collects the real files that the run wrote in folders where the user allows that.
  absl::Status CollectEscapes(const Places& places, RunRecord& record);

  bool in_sequence() const { return isolation().kind == Isolation::Kind::kSequence; }

  const RunnerSettings settings_;
  MemoryGuard memory_{settings_.jobs};
  RuntimeFiles runtime_;
  std::unique_ptr<Scratch> scratch_;
  std::unique_ptr<Isolator> isolator_;
  // The folders around a moved tree, when there is a mount namespace. They link to the real
  // entries, so that a path such as ../lib still works.
  View surroundings_;
  absl::StatusOr<OtherLocale> other_locale_ = OtherLocale();
  // One for each run that goes at once.
  std::vector<Slot> slots_;
  std::atomic<int> runs_started_ = 0;
  std::atomic<bool> addresses_pinned_ = true;
  // Whether a failed run has been repeated with every call watched, since the view last changed.
  std::atomic<bool> diagnosed_ = false;
  // Whether a run has failed that RunSparingly could not help.
  std::atomic<bool> tried_sparing_ = false;

  mutable absl::Mutex mutex_;
  JobOrder job_order_ ABSL_GUARDED_BY(mutex_) = settings_.job_order;
  Dimensions spared_ ABSL_GUARDED_BY(mutex_);
  // What the view refused to the runs of this batch.
  std::set<Attempt> refused_ ABSL_GUARDED_BY(mutex_);
  // Real files that runs wrote, with the user's permission.
  std::set<std::string> escaped_ ABSL_GUARDED_BY(mutex_);
  // Describes a resource that the runs use and that only one can have at a time, such as "port
  // 8080". Empty if there is none.
  std::string exclusive_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace lockstep::engine
