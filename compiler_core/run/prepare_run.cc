// The steps of LocalRunner that come before the command starts.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/run/build_rules.h"
#include "compiler_core/run/isolator.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/run/persona.h"
#include "compiler_core/run/run_folder.h"
#include "compiler_core/run/run_places.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

absl::Status WriteOutdatedCopy(const std::string& path, const std::string& copy) {
  ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
  RETURN_IF_ERROR(WriteFile(copy, content));
  const timespec times[] = {{1, 0}, {1, 0}};
  return utimensat(AT_FDCWD, copy.c_str(), times, 0) == 0 ? absl::OkStatus()
                                                          : FileError("date", copy);
}

}  // namespace

std::string TemporaryFolder(const Variables& variables) {
  const auto found = variables.find("TMPDIR");
  std::error_code error;
  const std::string folder =
      found != variables.end() ? std::filesystem::canonical(found->second, error).string() : "";
  return folder.empty() ? "/tmp" : folder;
}

absl::StatusOr<LocalRunner::Places> LocalRunner::MakePlaces(const RunRequest& request) {
  Places places{.folder = absl::StrCat(scratch_->path(), "/runs/", runs_started_++),
                .shown_folder = ShownRunFolder(),
                .shown_tree = settings_.tree,
                .temporary = TemporaryFolder(settings_.variables)};
  const uint64_t path = request.conditions[Dimension::kPath];
  if (path > kCallersValue || in_sequence()) {
    places.mirror = absl::StrFormat("%s/%08x", scratch_->path(), std::max(path, kCallersValue));
    // Tools pad and align what they keep, so two lengths have to be well apart.
    if (path > kCallersValue && path % 2 == 1) places.mirror += "-at-a-much-longer-path";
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
  if (IsOtherAccount(conditions[Dimension::kEnvironment]) && !in_sequence() &&
      !request.spared.contains(Dimension::kEnvironment) && variables.contains("HOME") &&
      variables["HOME"].starts_with('/') && !IsWithin(variables["HOME"], settings_.tree))
    variables["HOME"] = scratch_->path() + kOtherHome;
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

}  // namespace lockstep::engine
