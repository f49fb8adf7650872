#include "compiler_core/workflows/check/notes.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "compiler_core/judge/uncontrolled.h"
#include "compiler_core/model/gap.h"

namespace lockstep::engine {
namespace {

constexpr int kMostProbeNotes = 10;

size_t CountPrograms(const RunRecord& run) {
  return std::ranges::count_if(run.trace.compiles,
                               [](const InProcessCompile& each) { return !each.writes.empty(); });
}

}  // namespace

std::vector<std::string> NotesOnRuns(const explain::Evidence& evidence, const Tally& tally,
                                     bool has_other_runs) {
  std::vector<std::string> notes;
  std::set<std::string> own_heaps;
  std::set<std::string> followed;
  for (const Run& run : evidence.runs) {
    for (const Process& process : run->trace.processes) {
      if (process.own_allocator) own_heaps.emplace(process.name());
      if (process.followed && !IsPartOfLibc(process.name())) followed.emplace(process.name());
    }
  }
  if (!own_heaps.empty()) {
    notes.push_back(absl::StrCat(
        "the heap was only moved, not reordered, in programs with their own allocator: ",
        SomeOf(own_heaps)));
  }
  if (!followed.empty()) {
    notes.push_back(absl::StrCat(
        "these programs bypass libc, so neither their heaps nor any goroutines were reordered: ",
        SomeOf(followed)));
  }
  std::set<std::string> from_probes;
  for (const Run& run : evidence.runs)
    from_probes.insert(run->reports.notes.begin(), run->reports.notes.end());
  std::ranges::copy(from_probes | std::views::take(kMostProbeNotes), std::back_inserter(notes));
  const RunRecord& first = *evidence.runs[0];
  if (evidence.job->directives.shards != 0 && !first.reports.suite)
    notes.emplace_back(
        "--shard splits a suite's tests; none ran, so the whole command was checked");
  if (first.conditions[Dimension::kHistory] != evidence.runs[1]->conditions[Dimension::kHistory] &&
      !first.reports.suite && CountPrograms(first) == 0) {
    notes.emplace_back(
        "history changes only Python compilers and test suites, and none of them ran");
  }
  if (!has_other_runs && evidence.runs.size() == 2 &&
      evidence.runs[0]->conditions != evidence.runs[1]->conditions) {
    notes.emplace_back(
        "two runs can miss a rare difference; with --runs 3 or more, "
        "one also has the system's own address randomisation, scheduling and clock");
    if (!followed.empty())
      notes.emplace_back("only a third run moves the executable of a static or Go program");
  }
  if (tally.untraced != 0) {
    notes.push_back(
        absl::StrCat("the passes of ", Counted(tally.untraced, "compilation"),
                     " were not hashed, as that is slow in this compiler; --trace full does it"));
  }
  return notes;
}

}  // namespace lockstep::engine
