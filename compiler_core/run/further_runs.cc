// The two cases in which LocalRunner makes one request's record from more than one run.

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/run/run_places.h"

namespace lockstep::engine {
namespace {

// The dimensions whose values in this run a correct command might not put up with.
Dimensions DemandsOf(const RunRecord& run) {
  Dimensions demands;
  if (run.felt_slowness || SlowsCycles(run.conditions[Dimension::kElapsedTime]))
    demands.insert(Dimension::kElapsedTime);
  if (run.conditions[Dimension::kCpuModel] > kCallersValue) demands.insert(Dimension::kCpuModel);
  if (IsOtherAccount(run.conditions[Dimension::kEnvironment]))
    demands.insert(Dimension::kEnvironment);
  return demands;
}

bool IsKept(const std::pair<const std::string, WrittenFile>& entry) {
  return entry.second.is_link || access(entry.second.location.c_str(), R_OK) == 0;
}

}  // namespace

absl::StatusOr<Run> LocalRunner::RunSparingly(const RunRequest& request, Slot& slot,
                                              const Stopped& stopped) {
  const auto run_sparing = [&](const Dimensions& dimensions) {
    RunRequest changed = request;
    changed.spared = dimensions;
    return RunInOrder(changed, slot, stopped);
  };
  const Dimensions known = spared();
  ASSIGN_OR_RETURN(Run run, run_sparing(known));
  Dimensions demands = DemandsOf(*run);
  std::erase_if(demands, [&](Dimension each) { return known.contains(each); });
  if (run->succeeded() || demands.empty() || !request.debugger.empty() || tried_sparing_)
    return run;

  Dimensions needed = known;
  needed.insert(demands.begin(), demands.end());
  ASSIGN_OR_RETURN(Run eased, run_sparing(needed));
  // A failure that comes and goes must not be taken for one that the demands cause.
  ASSIGN_OR_RETURN(const Run again, eased->succeeded() ? run_sparing(known) : eased);
  if (!eased->succeeded() || again->succeeded()) {
    tried_sparing_ = true;
    return run;
  }
  for (const Dimension demand : demands) {
    if (needed.size() == known.size() + 1) break;
    needed.erase(demand);
    ASSIGN_OR_RETURN(const Run other, run_sparing(needed));
    if (other->succeeded()) {
      eased = other;
    } else {
      needed.insert(demand);
    }
  }
  const absl::MutexLock lock(mutex_);
  spared_.merge(needed);
  return eased;
}

absl::StatusOr<Run> LocalRunner::RunOverLeftovers(RunRequest request, Slot& slot,
                                                  const Stopped& stopped) {
  if (request.earlier == nullptr || !std::ranges::all_of(request.earlier->files, IsKept)) {
    RunRequest first = request;
    first.earlier = nullptr;
    first.conditions[Dimension::kLeftovers] = kCallersValue;
    ASSIGN_OR_RETURN(request.earlier, RunSparingly(first, slot, stopped));
  }
  const RunRecord& earlier = *request.earlier;
  auto job = std::make_shared<Job>(*request.job);
  job->folders.insert(job->folders.end(), earlier.folders.begin(), earlier.folders.end());
  for (const auto& [path, file] : earlier.files) {
    if (path.starts_with('/') && !file.is_link && IsPrivate(path))
      job->inputs[path] = file.location;
  }
  request.job = std::move(job);
  return RunInOrder(request, slot, stopped);
}

absl::Status KeepEarlierFiles(const RunRecord& earlier, RunRecord& record) {
  std::erase_if(record.files, [&](const auto& entry) {
    return entry.first == "-" || !earlier.files.contains(entry.first);
  });
  for (const auto& [path, file] : earlier.files) {
    const auto [entry, is_new] = record.files.emplace(path, file);
    if (!is_new) continue;
    entry->second.location = absl::StrCat(record.folder, "/earlier", record.files.size());
    if (link(file.location.c_str(), entry->second.location.c_str()) != 0)
      return FileError("keep", file.location);
  }
  return absl::OkStatus();
}

}  // namespace lockstep::engine
