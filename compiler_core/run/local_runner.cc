#include "compiler_core/run/local_runner.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/run/harvest.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/run/other_locale.h"
#include "compiler_core/run/programs.h"
#include "compiler_core/run/run_folder.h"
#include "compiler_core/trace/wire.h"

namespace lockstep {
namespace {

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

}  // namespace

absl::StatusOr<std::unique_ptr<LocalRunner>> LocalRunner::Create(RunnerSettings settings) {
  settings.folders.push_back(TemporaryFolder(settings.variables));
  std::unique_ptr<LocalRunner> runner(new LocalRunner(std::move(settings)));
  const RunnerSettings& chosen = runner->settings_;
  ASSIGN_OR_RETURN(runner->runtime_, RuntimeFiles::Locate());
  ASSIGN_OR_RETURN(runner->scratch_, Scratch::Create(chosen.tree, chosen.seed));
  const std::string& scratch = runner->scratch_->path();
  RETURN_IF_ERROR(runner->scratch_->CheckSpace());
  RETURN_IF_ERROR(runner->Isolate(chosen.best_isolation));
  if (!chosen.standard_input.empty())
    RETURN_IF_ERROR(WriteFile(absl::StrCat(scratch, "/", kStdinFile), chosen.standard_input));
  if (chosen.needs_other_locale) runner->other_locale_ = PrepareOtherLocale(scratch + "/locale");
  for (int slot = 0; slot < chosen.jobs; ++slot) {
    runner->copies_.emplace_back(chosen.tree, absl::StrCat(scratch, "/copy", slot));
  }
  return runner;
}

absl::Status LocalRunner::Isolate(Isolation::Kind best) {
  ASSIGN_OR_RETURN(isolation_, FindIsolation(runtime_, scratch_->path(), settings_.tree,
                                             settings_.folders, best));
  return MakeDirectories(ShownRunFolder());
}

bool LocalRunner::IsPrivate(std::string_view path) const {
  return IsWithin(path, settings_.tree) || IsWithin(path, scratch_->path()) ||
         isolation_.IsLayered(path);
}

bool LocalRunner::CanHide(std::string_view path) const {
  const auto lies_in_path = [&](const std::string& folder) { return IsWithin(folder, path); };
  return IsPrivate(path) && !lies_in_path(settings_.tree) && !lies_in_path(scratch_->path()) &&
         !IsWithin(path, scratch_->path()) && std::ranges::none_of(isolation_.layers, lies_in_path);
}

int LocalRunner::width() const {
  const absl::MutexLock lock(mutex_);
  return in_sequence() || !escaped_.empty() ? 1 : memory_.width();
}

absl::StatusOr<std::vector<Run>> LocalRunner::RunAll(std::span<const RunRequest> requests) {
  for (;;) {
    memory_.Plan();
    const int width_before = width();
    absl::StatusOr<std::vector<Run>> runs = RunBatch(requests);
    if (settings_.cancelled()) return absl::CancelledError("the check was interrupted");
    if (overlay_refused_write_.exchange(false) && !isolation_.layers.empty()) {
      if (isolation_.kind == Isolation::Kind::kOverlay) {
        RETURN_IF_ERROR(Isolate(Isolation::Kind::kCopy));
        isolation_.reason = "the command writes to folders of another user or group";
      } else {
        isolation_.layers.clear();
      }
    } else if (width() == width_before || requests.size() == 1) {
      return runs;
    }
    // Otherwise runs that went at once met in a file that was not private, or filled the memory.
  }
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
      absl::StatusOr<Run> run = RunOne(requests[i], copies_[slot], stopped);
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
    const absl::MutexLock lock(mutex_);
    const std::string top =
        absl::StrFormat("%s/%08x", scratch_->path(), std::max(path, kCallersValue));
    // The name of a Python package's folder is part of the source.
    std::error_code error;
    const bool renamed =
        path > kCallersValue && !std::filesystem::exists(settings_.tree + "/__init__.py", error);
    ASSIGN_OR_RETURN(places.shown_tree,
                     MakeTreePlace(settings_.tree, top,
                                   renamed ? absl::StrFormat("-%04x", path % 0x10000) : ""));
  }
  // Runs with the same process ids or random numbers pick the same temporary names.
  if (!isolation_.IsLayered(places.temporary) || IsWithin(places.temporary, settings_.tree)) {
    places.temporary = places.shown_folder + "/tmp";
  }
  for (const char* name : {"layers", "tmp", wire::kStageFolder, wire::kRetiredFolder,
                           wire::kSiteFolder, wire::kCreatedFolder}) {
    RETURN_IF_ERROR(MakeDirectories(absl::StrCat(places.folder, "/", name)));
  }
  if (request.list_make_targets)
    RETURN_IF_ERROR(MakeDirectories(absl::StrCat(places.folder, "/", wire::kMakeFolder)));
  const std::string input = absl::StrCat(places.folder, "/", kStdinFile);
  if (!settings_.standard_input.empty() &&
      link(absl::StrCat(scratch_->path(), "/", kStdinFile).c_str(), input.c_str()) != 0) {
    return FileError("create", input);
  }
  return places;
}

absl::StatusOr<Plan> LocalRunner::Prepare(const RunRequest& request, const Places& places,
                                          RunRecord& record) {
  const Job& job = *request.job;
  const Conditions& conditions = request.conditions;
  const auto shown = [&](std::string_view text) {
    return ReplacePath(text, settings_.tree, places.shown_tree);
  };

  Variables& variables = record.variables = settings_.variables;
  if (conditions[Dimension::kHeap] != kSystemValue)
    variables.insert(settings_.variables_for_heap.begin(), settings_.variables_for_heap.end());
  const Persona persona = ApplyConditions(conditions, other_locale_.value_or(OtherLocale()),
                                          settings_.umask, variables);
  for (const std::string& name : job.unset) variables.erase(name);
  for (const Variables* fixed : {&job.set, &request.amendment.variables}) {
    for (const auto& [name, value] : *fixed) variables[name] = value;
  }
  std::error_code error;
  if (!job.set.contains("PWD") || places.shown_tree != settings_.tree ||
      !(variables["PWD"] == "/proc/self/cwd" ||
        std::filesystem::equivalent(variables["PWD"], job.directory, error)))
    variables["PWD"] = job.directory;
  for (auto& [name, value] : variables) value = shown(value);
  if (IsWithin(places.temporary, places.shown_folder)) variables["TMPDIR"] = places.temporary;

  std::vector<std::string> tapped = settings_.tapped_programs;
  if (request.instructions.contains(wire::kDeepTraceFile))
    std::ranges::copy(settings_.deeply_tapped_programs, std::back_inserter(tapped));
  const bool pretend_ids = conditions[Dimension::kProcessId] != kSystemValue &&
                           (!isolation_.process_namespace || !request.debugger.empty());
  ASSIGN_OR_RETURN(
      const std::string library,
      WriteRunFolder({.folder = places.folder,
                      .shown_folder = places.shown_folder,
                      .tree = settings_.tree,
                      .shown_tree = places.shown_tree,
                      .guarded_tree = in_sequence() ? settings_.tree : "",
                      .temporary = places.temporary,
                      .pretend_process_ids = pretend_ids,
                      .as_in_namespace = isolation_.process_namespace,
                      .persona = persona,
                      .tapped_programs = tapped,
                      .tapped_libraries = settings_.tapped_libraries,
                      .search_path = absl::StrCat(settings_.search_path.first, "=", runtime_.folder,
                                                  "/", settings_.search_path.second)},
                     request, runtime_));
  // Even a bare run needs the library where that alone keeps it out of the user's tree.
  if (!request.bare || in_sequence()) {
    variables[wire::kRunVariable] = places.shown_folder;
    std::string& preloaded = variables["LD_PRELOAD"];
    preloaded = preloaded.empty() ? library : absl::StrCat(library, ":", preloaded);
  }

  Plan plan{.private_mounts = in_sequence() ? 0U : 1U,
            .layers = isolation_.layers,
            .scratch = scratch_->path(),
            .shown_folder = places.shown_folder,
            .tree = settings_.tree,
            .moved_tree = places.shown_tree != settings_.tree ? places.shown_tree : "",
            .first_process_id = pretend_ids ? 0 : conditions[Dimension::kProcessId],
            .withhold_input = settings_.standard_input_withheld ? 1U : 0U,
            .pin_addresses = conditions[Dimension::kHeap] != kSystemValue ? 1U : 0U,
            .umask = persona.umask,
            .directory = shown(job.directory),
            // The tap starts the command, so that the first program too is seen being started.
            .command = {runtime_.tap(), shown(job.program.empty() ? job.command[0] : job.program)},
            .environment = ListVariables(variables)};
  for (const std::string& argument : job.command) plan.command.push_back(shown(argument));
  if (plan.debugger = request.debugger; !plan.debugger.empty())
    plan.debugger.insert(plan.debugger.end(),
                         {runtime_.supervisor(), Plan::kLaunchOption, places.shown_folder});
  std::ranges::copy_if(request.hidden, std::back_inserter(plan.hidden),
                       [&](const std::string& path) { return CanHide(path); });
  for (const std::string& folder : job.folders) {
    if (IsPrivate(folder)) plan.folders.push_back(shown(folder));
  }
  for (const auto& [path, location] : job.inputs) {
    if (IsPrivate(path)) plan.copies.insert(plan.copies.end(), {location, shown(path)});
  }
  return plan;
}

absl::StatusOr<Run> LocalRunner::RunOne(const RunRequest& request, TreeCopy& copy,
                                        const std::function<bool()>& stopped) {
  auto record = std::make_shared<RunRecord>();
  ASSIGN_OR_RETURN(const Places places, MakePlaces(request));
  record->conditions = request.conditions;
  record->folder = places.folder;
  const bool copied = isolation_.kind != Isolation::Kind::kOverlay;
  if (copied) {
    RETURN_IF_ERROR(copy.Fill());
    // One tick of the kernel's clock, or the last files copied would pass for the run's own.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  ASSIGN_OR_RETURN(Plan plan, Prepare(request, places, *record));
  if (copied) {
    plan.tree_copy = copy.place();
    for (const std::string& path : plan.hidden) copy.Hide(path);
  }

  // Without mounts, the folders themselves go to where the run is to see them.
  if (in_sequence()) {
    RETURN_IF_ERROR(Move(places.folder, places.shown_folder));
    RETURN_IF_ERROR(Move(copy.place(), places.shown_tree));
  }
  const auto start = std::chrono::steady_clock::now();
  const absl::StatusOr<SupervisorReport> report =
      Supervise(runtime_, plan, in_sequence() ? places.shown_folder : places.folder,
                settings_.timeout, stopped);
  record->seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (in_sequence()) {
    RETURN_IF_ERROR(Move(places.shown_tree, copy.place()));
    RETURN_IF_ERROR(Move(places.shown_folder, places.folder));
  }
  if (copied) RETURN_IF_ERROR(copy.Harvest(places.folder + "/tree"));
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
  RETURN_IF_ERROR(Collect(places, request, *record));
  AddTests(*request.job, *record);
  if (!record->trace.processes.empty()) record->trace.SetRootStatus(status);
  return record;
}

absl::Status LocalRunner::Collect(const Places& places, const RunRequest& request,
                                  RunRecord& record) {
  const bool bare = request.bare;
  if (EventsWereLost(places.folder)) {
    return absl::ResourceExhaustedError(
        "the disk that holds the scratch files is full, or a process could not write its trace "
        "because it is out of file descriptors or changed its user");
  }
  ASSIGN_OR_RETURN(record.trace, ReadRunTrace(places.folder, places.shown_tree, settings_.tree));
  record.trace.temporary_folder = places.temporary;
  if (!bare && record.trace.processes.empty()) {
    return absl::InternalError(absl::StrCat("Lockstep's library did not load: ", record.Message()));
  }
  for (const auto& [error, path] : record.trace.faults) {
    if (error == EOVERFLOW) {
      overlay_refused_write_ = true;
    } else {
      return absl::ErrnoToStatus(error, absl::StrCat("the disk is full: cannot write ", path));
    }
  }
  // Not every call that can fail is watched, and the command may have cleaned up after itself.
  const std::string message = record.succeeded() ? "" : record.Message();
  if (absl::StrContains(message, "Value too large for defined data type"))
    overlay_refused_write_ = true;
  if (absl::StrContains(message, "No space left on device")) {
    return absl::ResourceExhaustedError(absl::StrCat("the disk is full: ", message));
  }

  const TemporaryNames names{places.temporary, places.shown_tree};
  for (size_t i = 0; i < isolation_.layers.size(); ++i) {
    RETURN_IF_ERROR(Harvest(LayerFolder(places.folder, i), isolation_.layers[i], names, record));
  }
  RETURN_IF_ERROR(Harvest(places.folder + "/tree", settings_.tree, names, record));
  RETURN_IF_ERROR(Harvest(places.folder + "/tmp", places.shown_folder + "/tmp", names, record));
  RETURN_IF_ERROR(Harvest(absl::StrCat(places.folder, "/", kStdoutFile), "-", names, record));
  // Without a trace, a file that was written anew cannot be told from one that was only touched.
  if (!bare) DropUnchanged(names, request.hidden, record);
  RETURN_IF_ERROR(CollectEscapes(places, record));
  if (settings_.traces_standard_output(record)) TraceStandardOutput(record.trace);
  LinkSurvivors(record);
  return AddPrograms(record);
}

absl::Status LocalRunner::CollectEscapes(const Places& places, RunRecord& record) {
  for (const auto& [path, index] : record.trace.latest) {
    // Python writes those whole, and the same in every run.
    if (IsPrivate(path) || absl::StrContains(path, "/__pycache__/")) continue;
    {
      const absl::MutexLock lock(mutex_);
      escaped_.insert(path);
    }
    // The next run will overwrite it.
    const std::string kept = absl::StrCat(places.folder, "/escaped", index);
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) continue;
    std::filesystem::copy_file(path, kept, error);
    if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot copy ", path));
    RETURN_IF_ERROR(Harvest(kept, path, {places.temporary, places.shown_tree}, record));
  }
  return absl::OkStatus();
}

std::vector<std::string> LocalRunner::Notes() const {
  std::vector<std::string> notes;
  if (isolation_.kind == Isolation::Kind::kCopy) {
    notes.push_back(absl::StrCat("each run had a copy of the tree: ", isolation_.reason));
  } else if (in_sequence()) {
    notes.push_back(absl::StrCat("runs went one at a time, in a copy of the tree at another path: ",
                                 isolation_.reason));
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
  if (!escaped_.empty()) {
    notes.push_back(absl::StrCat("the command wrote ", Counted(escaped_.size(), "file"),
                                 " outside its private view, such as ", *escaped_.begin(),
                                 ": runs went one at a time and could see each other's"));
  }
  return notes;
}

}  // namespace lockstep
