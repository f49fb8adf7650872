#include "compiler_core/run/local_runner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/run/build_rules.h"
#include "compiler_core/run/exclusive_resource.h"
#include "compiler_core/run/harvest.h"
#include "compiler_core/run/isolator.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/run/other_locale.h"
#include "compiler_core/run/persona.h"
#include "compiler_core/run/programs.h"
#include "compiler_core/run/run_folder.h"
#include "compiler_core/run/tree_copy.h"
#include "compiler_core/trace/unmoved_path.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

// Subfolders of a run's folder. They receive what the run wrote to the copies in its view, and what
// it wrote beside its moved tree.
constexpr char kCopiedFolder[] = "/copied";
constexpr char kSurroundingsFolder[] = "/around";

constexpr std::chrono::seconds kLookInterval(1);

absl::Status Move(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : FileError("move", from);
}

std::string TemporaryFolder(const Variables& variables) {
  const auto found = variables.find("TMPDIR");
  std::error_code error;
  const std::string folder =
      found != variables.end() ? std::filesystem::canonical(found->second, error).string() : "";
  return folder.empty() ? "/tmp" : folder;
}

absl::Status WriteOutdatedCopy(const std::string& path, const std::string& copy) {
  ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
  RETURN_IF_ERROR(WriteFile(copy, content));
  const timespec times[] = {{1, 0}, {1, 0}};
  return utimensat(AT_FDCWD, copy.c_str(), times, 0) == 0 ? absl::OkStatus()
                                                          : FileError("date", copy);
}

Attempt::Kind KindOfFailure(int error) {
  if (error == EBUSY) return Attempt::kRemove;
  return error == ENXIO || error == ECONNREFUSED ? Attempt::kCall : Attempt::kWrite;
}

}  // namespace

// The paths of one run. A "shown" path is the one that the run sees. Every run sees its folder at
// the same path, so that the folder's name cannot cause a difference.
struct LocalRunner::Places {
  std::string folder;
  std::string shown_folder;
  // If the tree is moved, the folder that mirrors the root folder and contains the tree.
  std::string mirror;
  // What is appended to the name of a moved tree, such as "-1f2e".
  std::string suffix;
  std::string shown_tree;
  std::string temporary;
};

// The copies that belong to one worker thread. Its runs reuse them one after another.
struct LocalRunner::Slot {
  TreeCopy view;
  TreeCopy surroundings;
};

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
      absl::StatusOr<Run> run = RunInOrder(requests[i], slots_[slot], stopped);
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

absl::StatusOr<LocalRunner::Places> LocalRunner::MakePlaces(const RunRequest& request) {
  Places places{.folder = absl::StrCat(scratch_->path(), "/runs/", runs_started_++),
                .shown_folder = ShownRunFolder(),
                .shown_tree = settings_.tree,
                .temporary = TemporaryFolder(settings_.variables)};
  const uint64_t path = request.conditions[Dimension::kPath];
  if (path > kCallersValue || in_sequence()) {
    places.mirror = absl::StrFormat("%s/%08x", scratch_->path(), std::max(path, kCallersValue));
    // Do not rename a Python package's folder, since imports refer to its name.
    std::error_code error;
    if (path > kCallersValue && !std::filesystem::exists(settings_.tree + "/__init__.py", error))
      places.suffix = absl::StrFormat("-%04x", path % 0x10000);
    places.shown_tree = absl::StrCat(places.mirror, settings_.tree, places.suffix);
  }
  // Runs with the same process ids or random numbers pick the same temporary names, so each needs a
  // temporary folder that is private, and outside the tree.
  if (in_sequence() || !isolation().view.IsPrivate(places.temporary) ||
      IsWithin(places.temporary, settings_.tree)) {
    places.temporary = places.shown_folder + "/tmp";
  }
  for (const char* name :
       {"layers", "tmp", wire::kStageFolder, wire::kRetiredFolder, wire::kCreatedFolder}) {
    RETURN_IF_ERROR(MakeDirectories(absl::StrCat(places.folder, "/", name)));
  }
  const std::string input = absl::StrCat(places.folder, "/", kStdinFile);
  if (!settings_.standard_input.empty() &&
      link(absl::StrCat(scratch_->path(), "/", kStdinFile).c_str(), input.c_str()) != 0) {
    return FileError("create", input);
  }
  return places;
}

absl::StatusOr<Plan> LocalRunner::PrepareView(const RunRequest& request, const Places& places,
                                              Slot& slot) {
  std::set<std::string> hidden;
  std::ranges::copy_if(request.hidden, std::inserter(hidden, hidden.end()),
                       [&](const std::string& path) { return CanHide(path); });
  RETURN_IF_ERROR(slot.view.Fill());
  for (const std::string& path : hidden) slot.view.Hide(path);
  Plan plan = isolator_->PlanView(slot.view.place(), slot.view.channels(), hidden);
  plan.shown_folder = places.shown_folder;
  if (in_sequence()) {
    plan.mirror = places.mirror;
    RETURN_IF_ERROR(slot.view.Rename(settings_.tree, places.suffix));
    RETURN_IF_ERROR(WriteFile(absl::StrCat(places.folder, "/", kAllowedFile),
                              absl::StrJoin(isolation().allowed, std::string(1, '\0'))));
  } else {
    plan.mounts.push_back({Mount::kStandIn, places.shown_folder, places.folder});
  }
  if (!in_sequence() && !places.mirror.empty()) {
    RETURN_IF_ERROR(MakeDirectories(places.mirror));
    RETURN_IF_ERROR(slot.surroundings.Fill());
    for (const std::string& path : hidden) slot.surroundings.Hide(path);
    RETURN_IF_ERROR(slot.surroundings.Rename(settings_.tree, places.suffix));
    plan.mounts.push_back({Mount::kStandIn, places.mirror, slot.surroundings.place()});
    plan.moved_tree = places.shown_tree;
  }
  // Wait for a tick of the kernel's clock. Otherwise the files that were copied last would have the
  // run's start time, and count as written by the run.
  if (std::ranges::any_of(isolation().view.covers, [&](const auto& entry) {
        return entry.second == Cover::kCopy || entry.second == Cover::kSplit;
      })) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return plan;
}

absl::Status LocalRunner::PrepareCommand(const RunRequest& request, const JobOrder& order,
                                         const Places& places, Plan& plan, RunRecord& record) {
  const Job& job = *request.job;
  const Conditions& conditions = request.conditions;
  const auto shown = [&](const std::string& text) {
    return ReplacePath(text, settings_.tree, places.shown_tree);
  };
  // Returns the paths at which the run may look for a private file. A new file beside a moved tree
  // has two: its real path, and its path in the mirror.
  const auto places_of = [&](const std::string& path) -> std::vector<std::string> {
    if (IsWithin(path, settings_.tree) || IsWithin(path, scratch_->path())) return {shown(path)};
    std::vector<std::string> found;
    if (!in_sequence() && IsPrivate(path)) found.push_back(path);
    if (!places.mirror.empty() && (in_sequence() ? isolation().view : surroundings_).IsCopied(path))
      found.push_back(places.mirror + path);
    return found;
  };

  Variables& variables = record.variables = settings_.variables;
  if (conditions[Dimension::kHeap] != kSystemValue)
    variables.insert(settings_.variables_for_heap.begin(), settings_.variables_for_heap.end());
  const Persona persona = ApplyConditions(conditions, other_locale_.value_or(OtherLocale()),
                                          settings_.umask, variables);
  for (const std::string& name : job.unset) variables.erase(name);
  for (const Variables* fixed : {&job.set, &request.change.variables}) {
    for (const auto& [name, value] : *fixed) variables[name] = value;
  }
  std::error_code error;
  if (!job.set.contains("PWD") || places.shown_tree != settings_.tree ||
      !(variables["PWD"] == "/proc/self/cwd" ||
        std::filesystem::equivalent(variables["PWD"], job.directory, error)))
    variables["PWD"] = job.directory;
  for (auto& [name, value] : variables) value = shown(value);
  if (IsWithin(places.temporary, places.shown_folder)) variables["TMPDIR"] = places.temporary;

  const bool pretend_ids = conditions[Dimension::kProcessId] != kSystemValue &&
                           (!isolation().process_namespace || !request.debugger.empty());
  ASSIGN_OR_RETURN(const std::string library,
                   WriteRunFolder({.folder = places.folder,
                                   .shown_folder = places.shown_folder,
                                   .tree = settings_.tree,
                                   .shown_tree = places.shown_tree,
                                   .guarded_tree = in_sequence() ? settings_.tree : "",
                                   .temporary = places.temporary,
                                   .pretend_process_ids = pretend_ids,
                                   .as_in_namespace = isolation().process_namespace,
                                   .persona = persona,
                                   .order = order},
                                  request, runtime_));
  // Without a mount namespace even a bare run needs the library, which redirects its paths to the
  // copy of the tree.
  if (!request.bare || in_sequence()) {
    variables[wire::kRunVariable] = places.shown_folder;
    std::string& preloaded = variables["LD_PRELOAD"];
    preloaded = preloaded.empty() ? library : absl::StrCat(library, ":", preloaded);
  }

  plan.first_process_id = pretend_ids ? 0 : conditions[Dimension::kProcessId];
  plan.withhold_input = settings_.standard_input_withheld ? 1 : 0;
  plan.pin_addresses = conditions[Dimension::kHeap] != kSystemValue ? 1 : 0;
  plan.umask = persona.umask;
  plan.directory = in_sequence() && !IsWithin(job.directory, settings_.tree) &&
                           !IsWithin(job.directory, scratch_->path())
                       ? places.mirror + job.directory
                       : shown(job.directory);
  // The tap starts the command, so that the first program too goes through the library's exec
  // hooks.
  plan.command = {runtime_.tap(), shown(job.program.empty() ? job.command[0] : job.program)};
  plan.environment = ListVariables(variables);
  for (const std::string& argument : job.command) plan.command.push_back(shown(argument));
  if (plan.debugger = request.debugger; !plan.debugger.empty())
    plan.debugger.insert(plan.debugger.end(),
                         {runtime_.supervisor(), Plan::kLaunchOption, places.shown_folder});
  for (const std::string& folder : job.folders)
    std::ranges::copy(places_of(folder), std::back_inserter(plan.folders));
  std::map<std::string, std::string> inputs = job.inputs;
  for (const std::string& path : request.hidden) {
    if (!IsNinjaManifest(path) || !CanHide(path)) continue;
    const std::string name = absl::StrCat("/outdated", inputs.size());
    RETURN_IF_ERROR(WriteOutdatedCopy(path, places.folder + name));
    inputs.emplace(path, places.shown_folder + name);
  }
  for (const auto& [path, location] : inputs) {
    // The run cannot write a copy into a read-only folder, such as that of a system's package.
    if (places_of(path).empty() && !in_sequence() && access(path.c_str(), F_OK) == 0)
      plan.mounts.push_back({Mount::kStandIn, path, location});
    for (const std::string& place : places_of(path))
      plan.copies.insert(plan.copies.end(), {location, place});
  }
  return absl::OkStatus();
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
      (request.bare || !run->trace.unseen_programs.empty()) && !diagnosed_.exchange(true)) {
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
  RemovePlumbing(places.folder);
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

absl::Status LocalRunner::Inspect(const Places& places, const SupervisorReport& report,
                                  RunRecord& record) {
  if (EventsWereLost(places.folder)) {
    return absl::ResourceExhaustedError(
        "the disk that holds the scratch files is full, or a process could not write its trace "
        "because it is out of file descriptors or changed its user");
  }
  ASSIGN_OR_RETURN(record.trace, ReadRunTrace(places.folder, places.shown_tree, settings_.tree));
  record.trace.temporary_folder = places.temporary;
  record.trace.temporary_ids = TemporaryIds();
  std::vector<Attempt> attempts = report.attempts;
  for (Attempt& attempt : attempts)
    attempt.path = UnmovedPath(attempt.path, places.shown_tree, settings_.tree);
  for (const auto& [error, path] : record.trace.faults) {
    if (error == ENOSPC || error == EDQUOT)
      return absl::ErrnoToStatus(error, absl::StrCat("the disk is full: cannot write ", path));
    attempts.push_back({KindOfFailure(error), path, error});
  }
  std::erase_if(attempts, [&](const Attempt& attempt) { return !isolator_->WasRefused(attempt); });
  {
    const absl::MutexLock lock(mutex_);
    refused_.insert(attempts.begin(), attempts.end());
    if (exclusive_.empty()) exclusive_ = ExclusiveResource(report, record);
  }
  // RunAll widens the view and starts again.
  if (!attempts.empty()) return absl::AbortedError("the view refused a write");
  // Writes to open files are not watched, and the command may have deleted what filled the disk. So
  // its error message can be the only sign of a full disk.
  const std::string message = record.succeeded() ? "" : record.Message();
  if (absl::StrContains(message, "No space left on device"))
    return absl::ResourceExhaustedError(absl::StrCat("the disk is full: ", message));
  return absl::OkStatus();
}

absl::Status LocalRunner::Collect(const Places& places, const Plan& plan, const RunRequest& request,
                                  RunRecord& record) {
  const bool bare = request.bare;
  if (!bare && record.trace.processes.empty()) {
    return absl::InternalError(absl::StrCat("Lockstep's library did not load: ", record.Message()));
  }
  const TemporaryNames names{places.temporary, places.shown_tree, record.trace.temporary_ids};
  for (size_t i = 0; i < plan.mounts.size(); ++i) {
    if (plan.mounts[i].kind == Mount::kOverlay)
      RETURN_IF_ERROR(Harvest(LayerFolder(places.folder, i), plan.mounts[i].target, names, record));
  }
  for (const char* folder : {kCopiedFolder, kSurroundingsFolder})
    RETURN_IF_ERROR(Harvest(places.folder + folder, "", names, record));
  RETURN_IF_ERROR(Harvest(places.folder + "/tmp", places.shown_folder + "/tmp", names, record));
  RETURN_IF_ERROR(Harvest(absl::StrCat(places.folder, "/", kStdoutFile), "-", names, record));
  // Without a trace, a file that was written anew cannot be told from one that was only touched.
  if (!bare) DropUnchanged(names, request.hidden, record);
  for (const auto& [path, location] : request.job->inputs) {
    if (!record.trace.latest.contains(path)) record.files.erase(path);
    record.trace.untraced_files.erase(path);
  }
  RETURN_IF_ERROR(CollectEscapes(places, record));
  if (settings_.traces_standard_output(record)) TraceStandardOutput(record.trace);
  LinkSurvivors(record);
  return AddPrograms(record);
}

absl::Status LocalRunner::CollectEscapes(const Places& places, RunRecord& record) {
  for (const auto& [path, index] : record.trace.latest) {
    // Python writes bytecode files atomically and the same in every run, so runs can share them.
    if (IsPrivate(path) || absl::StrContains(path, "/__pycache__/")) continue;
    {
      const absl::MutexLock lock(mutex_);
      escaped_.insert(path);
    }
    // Keep a copy, since the next run will overwrite the real file.
    const std::string kept = absl::StrCat(places.folder, "/escaped", index);
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) continue;
    std::filesystem::copy_file(path, kept, error);
    if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot copy ", path));
    RETURN_IF_ERROR(Harvest(
        kept, path, {places.temporary, places.shown_tree, record.trace.temporary_ids}, record));
  }
  return absl::OkStatus();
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
