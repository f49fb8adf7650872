#include "compiler_core/verdict.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "compiler_core/probes/command/probe.h"
#include "compiler_core/trace/wire.h"
#include "proto/messages.h"

namespace lockstep {
namespace {

constexpr int kMostProbeNotes = 10;

template <typename Names>
std::string Some(const Names& names) {
  constexpr size_t kShown = 3;
  const auto end = std::next(names.begin(), std::min(names.size(), kShown));
  const std::string list = absl::StrJoin(names.begin(), end, ", ");
  return names.size() <= kShown ? list
                                : absl::StrCat(list, " and ", names.size() - kShown, " more");
}

std::string Spoken(const std::string& output) { return output == "-" ? "standard output" : output; }

size_t CountPrograms(const RunRecord& run) {
  return std::ranges::count_if(run.trace.processes, [](const Process& process) {
    return process.compiled && !process.writes.empty();
  });
}

// The programs that the named outputs are of. Empty if some are plain files.
std::set<std::string> ProgramsOf(const Evidence& evidence, std::span<const Outputs> outputs,
                                 const std::set<std::string>& names) {
  std::set<std::string> programs;
  for (size_t run = 0; run < outputs.size(); ++run) {
    const RunTrace& trace = evidence.runs[run]->trace;
    for (const auto& [name, output] : outputs[run]) {
      if (!names.contains(name)) continue;
      if (output.version == kNoIndex || trace.files[output.version].label.empty()) return {};
      programs.insert(evidence.rules.program_names().Of(
          *trace.processes[trace.AuthorOf(output.version)].compiled));
    }
  }
  return programs;
}

// Temporary products of the first run that the second has neither by name nor by content.
std::set<std::string> UnpairedProducts(const Evidence& evidence) {
  if (!evidence.runs[0]->succeeded() || !evidence.runs[1]->succeeded()) return {};
  const Outputs second = evidence.rules.Select(*evidence.runs[1]);
  std::set<uint64_t> contents;
  for (const auto& [name, output] : second) contents.insert(output.file.digest.low);
  std::set<std::string> names;
  for (const auto& [name, output] : evidence.rules.Select(*evidence.runs[0])) {
    if (output.passing && !second.contains(name) && !contents.contains(output.file.digest.low))
      names.insert(name);
  }
  return names;
}

}  // namespace

std::string SummarizeDisagreement(const Evidence& evidence) {
  const size_t runs = evidence.runs.size();
  const size_t passed = std::ranges::count_if(evidence.runs, &RunRecord::succeeded);
  if (passed != runs)
    return absl::StrCat("the command failed in ", runs - passed, " of ", runs, " runs");

  std::vector<Outputs> outputs;
  std::set<std::string> differing;
  for (const Run& run : evidence.runs) {
    outputs.push_back(evidence.rules.Select(*run));
    for (std::string& name : DifferingOutputs(outputs.front(), outputs.back()))
      differing.insert(std::move(name));
  }
  if (const size_t programs = ProgramsOf(evidence, outputs, differing).size(); programs != 0) {
    const size_t all = std::max(programs, CountPrograms(*evidence.runs[0]));
    return absl::StrCat(runs, " runs differ in ", programs, " of ", Counted(all, "program"));
  }
  if (differing.size() != 1) return absl::StrCat(runs, " runs differ in ", Some(differing));
  const std::string& name = *differing.begin();
  std::set<std::pair<uint64_t, bool>> versions;
  size_t written = 0;
  for (const Outputs& each : outputs) {
    if (!each.contains(name)) continue;
    ++written;
    versions.emplace(each.at(name).file.digest.low, each.at(name).file.executable);
  }
  if (written != runs)
    return absl::StrCat("only ", written, " of ", runs, " runs wrote ", Spoken(name));
  return absl::StrCat(runs, " runs gave ", versions.size(), " different ", Spoken(name));
}

std::string WhyNothingCompared(const Evidence& evidence) {
  const RunRecord& run = *evidence.runs[0];
  const std::vector<std::string> unmatched = evidence.rules.Unmatched(evidence.runs);
  const Outputs outputs = evidence.rules.Select(run);
  const Outputs second = evidence.rules.Select(*evidence.runs[1]);
  const auto is_compared = [&](const auto& entry) {
    return !entry.second.passing || second.contains(entry.first);
  };
  const bool only_stamps = !outputs.empty() && evidence.rules.by_default() &&
                           std::ranges::any_of(run.trace.processes, IsBuildTool) &&
                           std::ranges::all_of(outputs, [](const auto& entry) {
                             return entry.second.file.digest.size == 0;
                           });
  if (only_stamps) return "the build wrote only empty files: is it up to date?";
  if (unmatched.empty() && std::ranges::any_of(outputs, is_compared)) return "";

  if (run.is_suite && run.tests.empty()) return "pytest selected no test";
  if (evidence.rules.sources_only())
    return "no Python or run-time compiler generated code, and --sources-only compares nothing "
           "else";
  std::string reason =
      unmatched.empty()
          ? "the command wrote no output"
          : absl::StrCat("the command wrote nothing that matches --output ", Some(unmatched));
  if (const std::vector<std::string> others = evidence.rules.LeftOut(run); !others.empty()) {
    return absl::StrCat(reason, "; it did write ", Some(others), ", which --output can name");
  }
  if (outputs.empty()) reason += ": is the build up to date?";
  if (run.files.contains("-") && run.files.at("-").digest.size != 0 &&
      evidence.rules.by_default()) {
    reason += " Standard output counts only with --output -";
  }
  return reason;
}

std::string SummarizeAgreement(const Evidence& evidence) {
  const Outputs outputs = evidence.rules.Select(*evidence.runs[0]);
  return absl::StrCat(
      evidence.runs.size(), " runs gave the same ",
      outputs.size() == 1 ? Spoken(outputs.begin()->first) : Counted(outputs.size(), "output"));
}

std::vector<std::string> BlindSpots(const Evidence& evidence, const Tally& tally) {
  std::vector<std::string> notes;
  std::set<std::string> unseen;
  std::set<std::string_view> own_heaps;
  for (const Run& run : evidence.runs) {
    unseen.insert(run->trace.unseen_programs.begin(), run->trace.unseen_programs.end());
    for (const Process& process : run->trace.processes) {
      if (process.own_allocator) own_heaps.insert(process.name());
    }
  }
  if (!own_heaps.empty()) {
    notes.push_back(absl::StrCat(
        "the heap was only moved, not reordered, in programs with their own allocator: ",
        Some(own_heaps)));
  }
  if (!unseen.empty()) {
    notes.push_back(
        absl::StrCat("no trace, and no control of heap, clock, random numbers or listings, in "
                     "static programs and those with a shared sanitizer: ",
                     Some(unseen)));
  }
  std::set<std::string> narrowed;
  for (const Run& run : evidence.runs) {
    for (const std::vector<std::string>& row : run->Table(wire::kNotesFile))
      narrowed.insert(row[0]);
  }
  std::ranges::copy(narrowed | std::views::take(kMostProbeNotes), std::back_inserter(notes));
  if (const std::set<std::string>& excused = evidence.rules.excused(); !excused.empty()) {
    notes.push_back(
        absl::StrCat("not compared, since tests did not end alike in all runs: ", Some(excused)));
  }
  if (const std::set<std::string> unpaired = UnpairedProducts(evidence); !unpaired.empty())
    notes.push_back(absl::StrCat("not compared, since their names vary: ", Some(unpaired)));
  const RunRecord& first = *evidence.runs[0];
  if (evidence.job->instructions.contains(wire::kShardFile) && !first.is_suite)
    notes.emplace_back("--shard splits pytest's tests; none ran, so the whole command was checked");
  if (first.conditions[Dimension::kHistory] != evidence.runs[1]->conditions[Dimension::kHistory] &&
      !first.is_suite && CountPrograms(first) == 0) {
    notes.emplace_back("history changes only DaCe, GT4Py and pytest, and none of them ran");
  }
  if (evidence.runs.size() == 2 && evidence.runs[0]->conditions != evidence.runs[1]->conditions) {
    notes.emplace_back(kTwoRunsNote);
  }
  if (tally.untraced != 0) {
    notes.push_back(
        absl::StrCat("the passes of ", Counted(tally.untraced, "compilation"),
                     " were not hashed, as that is slow in this compiler; --trace full does it"));
  }
  if (evidence.rules.by_default()) {
    if (const auto others = evidence.rules.LeftOut(*evidence.runs[0]); !others.empty()) {
      notes.push_back(absl::StrCat("written but not compared: ", Some(others)));
    }
  }
  return notes;
}

}  // namespace lockstep
