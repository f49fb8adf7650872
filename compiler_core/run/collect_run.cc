// The steps of LocalRunner that come after the command has ended.

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/run/exclusive_resource.h"
#include "compiler_core/run/harvest.h"
#include "compiler_core/run/isolator.h"
#include "compiler_core/run/programs.h"
#include "compiler_core/run/run_folder.h"
#include "compiler_core/run/run_places.h"
#include "compiler_core/trace/unmoved_path.h"

namespace lockstep::engine {
namespace {

Attempt::Kind KindOfFailure(int error) {
  if (error == EBUSY) return Attempt::kRemove;
  return error == ENXIO || error == ECONNREFUSED ? Attempt::kCall : Attempt::kWrite;
}

}  // namespace

absl::Status LocalRunner::Inspect(const Places& places, const SupervisorReport& report,
                                  RunRecord& record) {
  const RunFlags flags = ReadFlags(places.folder);
  record.felt_slowness = flags.felt_slowness;
  record.starved_threads = flags.starved_threads;
  if (flags.events_lost) {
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
  RETURN_IF_ERROR(AddPrograms(record));
  return request.earlier != nullptr ? KeepEarlierFiles(*request.earlier, record) : absl::OkStatus();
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

}  // namespace lockstep::engine
