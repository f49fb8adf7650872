#include "compiler_core/run/job_order.h"

#include <algorithm>

#include "base/files.h"

namespace lockstep::engine {
namespace {

// A run that would take less than this with its jobs in turn is not worth keeping parallel.
constexpr double kCheapSeconds = 1;
// Files whose names change from run to run would bring a new race each time.
constexpr int kMostLessons = 3;

constexpr std::string_view kJobRunners = "make gmake ninja samu xargs sh dash bash ksh zsh";
constexpr std::string_view kBuildTools = kJobRunners.substr(0, kJobRunners.find(" xargs"));

}  // namespace

std::string_view JobOrder::JobRunners() const {
  if (freedom == Freedom::kNone) return "";
  return freedom == Freedom::kBuildTools ? kBuildTools : kJobRunners;
}

bool JobOrder::Learn(const JobOrder& used, const RunRecord& run) {
  if (run.overlap_seconds == 0) return false;
  Freedom allowed = used.freedom;
  if (!stays_free && run.seconds + run.overlap_seconds < kCheapSeconds) allowed = Freedom::kNone;
  const bool descends = OrderOf(run.conditions[Dimension::kThreads]) == Order::kDescending;
  bool lacked_file = false;
  for (const Race& race : run.races) {
    if (!run.trace.activity.job_runners.contains(race.parent)) continue;
    const std::string name(BaseName(race.path));
    // The tree may have another name in the next run.
    const std::string folder(race.folder == run.trace.tree ? "." : BaseName(race.folder));
    if (race.kind == Race::Kind::kUnprovenChange) {
      delayed_changes.insert(name);
      lacked_file |=
          descends && !used.delayed_changes.contains(name) && !used.contested.contains(name);
    } else if (race.kind == Race::Kind::kUnprovenUse) {
      const std::string& first = race.folder.empty() ? name : folder;
      delayed_uses.insert(first);
      lacked_file |=
          descends && !used.delayed_uses.contains(first) && !used.contested.contains(first);
    } else if (race.kind == Race::Kind::kOverFile) {
      contested.insert(name);
      if (!race.folder.empty()) contested.insert(folder);
      lacked_file |= !used.contested.contains(name);
    } else {
      allowed =
          std::min(allowed, run.trace.processes[race.parent].IsBuildTool() ? Freedom::kNone
                                                                           : Freedom::kBuildTools);
    }
  }
  if (lacked_file) lessons = std::max(lessons, used.lessons + 1);
  freedom = lessons > kMostLessons ? Freedom::kNone : std::min(freedom, allowed);
  return lacked_file || allowed != used.freedom;
}

}  // namespace lockstep::engine
