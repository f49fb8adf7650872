#include "compiler_core/run/local_runner.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/run/build_rules.h"
#include "compiler_core/run/harvest.h"
#include "compiler_core/run/isolator.h"
#include "compiler_core/run/other_locale.h"
#include "compiler_core/run/programs.h"
#include "compiler_core/run/run_folder.h"
#include "compiler_core/run/run_places.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

constexpr std::chrono::seconds kLookInterval(1);

absl::Status Move(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : FileError("move", from);
}

}  // namespace

LocalRunner::LocalRunner(RunnerSettings settings) : settings_(std::move(settings)) {}

LocalRunner::~LocalRunner() = default;

absl::StatusOr<std::unique_ptr<LocalRunner>> LocalRunner::Create(RunnerSettings settings) {
  settings.folders.push_back(TemporaryFolder(settings.variables));
  const auto asked = settings.variables.find(kAllowWritesVariable);
  ASSIGN_OR_RETURN(const std::vector<std::string> allowed,
                   ParseAllowedFolders(asked != settings.variables.end() ? asked->second : ""));
  std::unique_ptr<LocalRunner> runner(new LocalRunner(std::move(settings)));
  const RunnerSettings& chosen = runner->settings_;
  ASSIGN_OR_RETURN(runner->runtime_, RuntimeFiles::Locate());
  ASSIGN_OR_RETURN(runner->scratch_, Scratch::Create(chosen.tree, chosen.seed));
  const std::string& scratch = runner->scratch_->path();
  RETURN_IF_ERROR(runner->scratch_->CheckSpace());
  ASSIGN_OR_RETURN(runner->isolator_, Isolator::Create({.runtime = runner->runtime_,
                                                        .scratch = scratch,
                                                        .tree = chosen.tree,
                                                        .folders = chosen.folders,
                                                        .allowed = allowed,
                                                        .best = chosen.best_isolation}));
  RETURN_IF_ERROR(MakeDirectories(runner->ShownRunFolder()));
  if (!chosen.standard_input.empty())
    RETURN_IF_ERROR(WriteFile(absl::StrCat(scratch, "/", kStdinFile), chosen.standard_input));
  if (const auto home = chosen.variables.find("HOME");
      home != chosen.variables.end() && home->second.starts_with('/') &&
      symlink(home->second.c_str(), (scratch + kOtherHome).c_str()) != 0)
    return FileError("create", scratch + kOtherHome);
  if (chosen.needs_other_locale) runner->other_locale_ = PrepareOtherLocale(scratch + "/locale");

  runner->surroundings_.linked = true;
  runner->surroundings_.covers[chosen.tree] = Cover::kOverlay;
  runner->surroundings_.SplitDownTo(DirectoryName(chosen.tree));
  for (int slot = 0; slot < chosen.jobs; ++slot) {
    runner->slots_.push_back({{runner->isolation().view, absl::StrCat(scratch, "/copy", slot)},
                              {runner->surroundings_, absl::StrCat(scratch, "/around", slot)}});
  }
  return runner;
}

const Isolation& LocalRunner::isolation() const { return isolator_->isolation(); }

bool LocalRunner::IsPrivate(std::string_view path) const {
  return IsWithin(path, settings_.tree) || IsWithin(path, scratch_->path()) ||
         isolation().view.IsPrivate(path);
}

bool LocalRunner::CanHide(std::string_view path) const {
  return isolator_->CanHide(std::string(path));
}

Dimensions LocalRunner::spared() const {
  const absl::MutexLock lock(mutex_);
  return spared_;
}

int LocalRunner::width() const {
  const absl::MutexLock lock(mutex_);
  return in_sequence() || !escaped_.empty() || !exclusive_.empty() ? 1 : memory_.width();
}

absl::StatusOr<std::vector<Run>> LocalRunner::RunAll(std::span<const RunRequest> requests) {
  for (const RunRequest& request : requests) {
    for (const std::string& path : request.hidden) isolator_->PrepareToHide(path);
    for (const auto& [path, location] : request.job->inputs) isolator_->PrepareToHide(path);
  }
  for (;;) {
    memory_.Plan();
    const int width_before = width();
    absl::StatusOr<std::vector<Run>> runs = RunBatch(requests);
    if (settings_.cancelled()) return absl::CancelledError("the check was interrupted");
    if (std::ranges::any_of(requests, &RunRequest::tentative)) {
      const absl::MutexLock lock(mutex_);
      refused_.clear();
    }
    ASSIGN_OR_RETURN(const bool widened, WidenView());
    // If the width fell, parallel runs shared a real file or a port, or filled the memory. Their
    // results cannot be trusted, so run them again.
    if (!widened && (width() == width_before || requests.size() == 1)) return runs;
  }
}

absl::StatusOr<bool> LocalRunner::WidenView() {
  std::set<Attempt> refused;
  {
    const absl::MutexLock lock(mutex_);
    refused.swap(refused_);
  }
  if (refused.empty()) return false;
  RETURN_IF_ERROR(isolator_->Widen(refused));
  diagnosed_ = false;
  return true;
}

absl::StatusOr<std::vector<Run>> LocalRunner::RunBatch(std::span<const RunRequest> requests) {
  std::vector<Run> runs(requests.size());
  const int threads = std::min(width(), static_cast<int>(requests.size()));
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  absl::Status first_error;
  const std::function<bool()> stopped = [&] {
    memory_.Watch(threads);
    return failed || settings_.cancelled() || width() < threads;
  };
  const auto work = [&](int slot) {
    for (size_t i = 0; !stopped() && (i = next++) < requests.size();) {
      absl::StatusOr<Run> run = requests[i].conditions[Dimension::kLeftovers] > kCallersValue
                                    ? RunOverLeftovers(requests[i], slots_[slot], stopped)
                                    : RunSparingly(requests[i], slots_[slot], stopped);
      if (run.ok()) {
        runs[i] = *std::move(run);
        settings_.run_finished();
      } else if (!failed.exchange(true)) {
        first_error = run.status();
      }
    }
  };
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int slot = 0; slot < threads; ++slot) workers.emplace_back(work, slot);
  }
  RETURN_IF_ERROR(first_error);
  return runs;
}

void LocalRunner::OrderAllJobs() {
  const absl::MutexLock lock(mutex_);
  job_order_.freedom = JobOrder::Freedom::kNone;
}

absl::StatusOr<Run> LocalRunner::RunInOrder(const RunRequest& request, Slot& slot,
                                            const Stopped& stopped) {
  for (;;) {
    JobOrder order;
    {
      const absl::MutexLock lock(mutex_);
      order = job_order_;
    }
    ASSIGN_OR_RETURN(Run run, RunAndDiagnose(request, order, slot, stopped));
    const absl::MutexLock lock(mutex_);
    if (!job_order_.Learn(order, *run)) return run;
  }
}

absl::StatusOr<Run> LocalRunner::RunAndDiagnose(const RunRequest& request, const JobOrder& order,
                                                Slot& slot, const Stopped& stopped) {
  if (in_sequence()) return RunOne(request, order, Plan::kWatchAll, slot, stopped);
  // A bare run is not watched. It may trace its own system calls with seccomp, and would miss those
  // that the supervisor intercepts.
  ASSIGN_OR_RETURN(
      Run run, RunOne(request, order, request.bare ? Plan::kWatchNothing : Plan::kWatchUncontrolled,
                      slot, stopped));
  // The run may have failed because of a refused write that the preloaded library did not see.
  // Repeat it with every call watched, only to find such a write.
  if (!run->succeeded() && request.debugger.empty() &&
      (request.bare || !run->trace.unseen_programs.empty() ||
       std::ranges::any_of(run->trace.processes, &Process::followed)) &&
      !diagnosed_.exchange(true)) {
    RETURN_IF_ERROR(RunOne(request, order, Plan::kWatchAll, slot, stopped).status());
  }
  return run;
}

absl::StatusOr<Run> LocalRunner::RunOne(const RunRequest& request, const JobOrder& order,
                                        Plan::Watch watch, Slot& slot, const Stopped& stopped) {
  auto record = std::make_shared<RunRecord>();
  ASSIGN_OR_RETURN(const Places places, MakePlaces(request));
  record->conditions = request.conditions;
  record->folder = places.folder;
  const std::string make_folder = absl::StrCat(places.folder, "/", wire::kMakeFolder);
  if (request.list_make_targets || order.freedom != JobOrder::Freedom::kNone)
    RETURN_IF_ERROR(MakeDirectories(make_folder));
  ASSIGN_OR_RETURN(Plan plan, PrepareView(request, places, slot));
  plan.watch = watch;
  RETURN_IF_ERROR(PrepareCommand(request, order, places, plan, *record));

  // Without mounts, rename the folders to the paths at which the run is to see them.
  if (in_sequence()) {
    RETURN_IF_ERROR(Move(places.folder, places.shown_folder));
    RETURN_IF_ERROR(Move(slot.view.place(), places.mirror));
  }
  const auto start = std::chrono::steady_clock::now();
  const std::string& live_folder = in_sequence() ? places.shown_folder : places.folder;
  LiveRun live(live_folder, request.echoes);
  auto last_look = start;
  const absl::StatusOr<SupervisorReport> report =
      Supervise(runtime_, plan, live_folder, settings_.timeout, [&] {
        if (const auto now = std::chrono::steady_clock::now(); now - last_look >= kLookInterval) {
          last_look = now;
          settings_.on_news(live.Look(/*has_ended=*/false));
        }
        return stopped();
      });
  if (request.echoes) settings_.on_news(live.Look(/*has_ended=*/true));
  record->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (in_sequence()) {
    RETURN_IF_ERROR(Move(places.mirror, slot.view.place()));
    RETURN_IF_ERROR(Move(places.shown_folder, places.folder));
  }
  RETURN_IF_ERROR(slot.view.Harvest(places.folder + kCopiedFolder));
  if (!plan.moved_tree.empty())
    RETURN_IF_ERROR(slot.surroundings.Harvest(places.folder + kSurroundingsFolder));
  RETURN_IF_ERROR(scratch_->CheckSpace());
  RETURN_IF_ERROR(report.status());

  const int status = report->wait_status;
  record->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  record->cpu_seconds = report->cpu_seconds;
  record->killed = report->killed;
  record->read_withheld_input = report->read_withheld_input;
  memory_.Learn(report->peak_bytes);
  if (!request.debugger.empty()) return record;
  if (!report->addresses_pinned) addresses_pinned_ = false;
  RETURN_IF_ERROR(Inspect(places, *report, *record));
  RETURN_IF_ERROR(Collect(places, plan, request, *record));
  RemovePlumbing(places.folder, runtime_);
  RunTrace& trace = record->trace;
  Races races = FindRaces(*record, std::bind_front(settings_.is_bookkeeping, std::cref(trace)));
  if (!request.list_make_targets) RemoveTree(make_folder);
  record->jobs_were_free = order.freedom != JobOrder::Freedom::kNone;
  record->contested_files = order.contested.size();
  record->races = std::move(races.races);
  record->overlap_seconds = races.overlap_seconds;
  // The rest is large, and runs are kept for as long as the check lasts.
  trace.activity = {.job_runners = std::move(trace.activity.job_runners)};
  record->reports =
      ParseReports(ReadFile(absl::StrCat(places.folder, "/", wire::kReportFile)).value_or(""));
  if (!record->reports.refusal.empty())
    return absl::FailedPreconditionError(record->reports.refusal);
  AddTests(*request.job, *record);
  if (!trace.processes.empty()) trace.SetRootStatus(status);
  return record;
}

std::vector<std::string> LocalRunner::Notes() const {
  std::vector<std::string> notes;
  if (isolation().kind == Isolation::Kind::kCopy) {
    notes.push_back(absl::StrCat("each run had a copy of the tree: ", isolation().reason));
  } else if (in_sequence()) {
    notes.push_back(absl::StrCat("runs went one at a time, in a copy of the tree at another path: ",
                                 isolation().reason));
  }
  if (!addresses_pinned_) {
    notes.emplace_back("address randomisation could not be switched off: only the heap was held");
  }
  if (memory_.width() < settings_.jobs)
    notes.push_back(
        absl::StrCat("the memory held only ", Counted(memory_.width(), "run"), " at a time"));
  if (!other_locale_.ok()) {
    notes.push_back(absl::StrCat("only the time zone was varied for locale: ",
                                 other_locale_.status().message()));
  }
  const absl::MutexLock lock(mutex_);
  for (const auto& [dimension, note] :
       {std::pair(Dimension::kElapsedTime,
                  "elapsed-time was not varied, since the command fails on a slower machine"),
        {Dimension::kCpuModel,
         "cpu-model was not varied, since the command fails on an older processor"},
        {Dimension::kEnvironment,
         "the user's id, HOME and the kernel's release were not varied, since the command fails "
         "with others"}}) {
    if (spared_.contains(dimension)) notes.emplace_back(note);
  }
  if (!exclusive_.empty() && !in_sequence())
    notes.push_back(absl::StrCat("runs went one at a time, since each uses ", exclusive_));
  if (!escaped_.empty()) {
    notes.push_back(absl::StrCat("the command wrote ", Counted(escaped_.size(), "file"),
                                 " outside its private view, such as ", *escaped_.begin(),
                                 ": runs went one at a time and could see each other's"));
  }
  return notes;
}

}  // namespace lockstep::engine
