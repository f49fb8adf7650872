#include "compiler_core/explain/diagnosis.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/explain/cause/refinements.h"
#include "compiler_core/explain/failure/failure.h"
#include "compiler_core/explain/leads.h"
#include "compiler_core/explain/loop/loops.h"
#include "compiler_core/explain/loop/native_places.h"
#include "compiler_core/explain/remedy/remedies.h"
#include "compiler_core/explain/site/sites.h"
#include "compiler_core/explain/stage/stage_blame.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine::explain {
namespace {

constexpr size_t kLongestJobName = 100;

// A clause that suggests where to look, for a difference that no dimension accounts for.
std::string Hint(const Origin& origin, const ConditionSource& source) {
  const RunTrace& trace = origin.runs[origin.side()]->trace;
  if (!source.left.empty())
    return absl::StrCat("; ", NameOf(*source.left.begin()), " was not held");
  if (origin.traced() && binary::IsArrayName(trace.files[origin.files[origin.side()]].path))
    return "; look for a floating-point atomic, or another sum whose order is not fixed";
  if (origin.traced() && !trace.files[origin.files[origin.side()]].in_memory() &&
      trace.processes[origin.author(origin.side())].threaded) {
    return "; the process runs threads, which may race";
  }
  if (!trace.unseen_programs.empty()) {
    return absl::StrCat("; ", BaseName(*trace.unseen_programs.begin()),
                        " is beyond Lockstep's control");
  }
  return "; look for state outside the run, such as the network or the load of the machine";
}

// The job's command as a user would recognise it: a shell's script, or else its arguments.
std::string NameOfJob(const RunTrace& trace, int job) {
  for (const int index : trace.Family(job)) {
    const std::vector<std::string>& words = trace.processes[index].arguments;
    if (words.empty()) continue;
    std::string text = words.size() == 3 && words[0].ends_with("sh") && words[1] == "-c"
                           ? words[2]
                           : absl::StrJoin(words, " ");
    text = ReplacePath(text, trace.shown_tree, trace.tree);
    if (text.size() > kLongestJobName) text.replace(kLongestJobName, text.npos, "...");
    return absl::StrCat("`", text, "`");
  }
  const Process& parent = trace.processes[trace.processes[job].parent];
  return absl::StrCat("background job ",
                      std::ranges::find(parent.children, job) - parent.children.begin() + 1, " of ",
                      parent.name());
}

// For the cause `threads`: a clause that names two jobs and the file that they race for, or "". A
// race for a file that the blamed process's unit used is preferred.
std::string DescribeRace(const Cause& cause, const Run& blamed_run, int blamed,
                         const std::string& directory) {
  if (cause.dimension != Dimension::kThreads) return "";
  std::set<std::string> used;
  if (blamed != kNoIndex) {
    const RunTrace& trace = blamed_run->trace;
    for (const int index : trace.Family(trace.HostOf(Unit(trace, blamed).root()))) {
      for (const auto* files : {&trace.processes[index].reads, &trace.processes[index].writes}) {
        for (const int file : *files) used.insert(trace.files[file].path);
      }
    }
  }
  for (const bool any : {false, true}) {
    for (const Run& run : cause.runs) {
      for (const Race& race : run->races) {
        if ((race.kind != Race::Kind::kOverFile && race.kind != Race::Kind::kOverStream) ||
            !(any || used.contains(race.path)))
          continue;
        std::string what = race.path == "-" ? "standard output" : "a pipe";
        if (race.path.empty()) what = "the shell's `wait -n`";
        if (race.path.starts_with('/')) what = ShownPath(run->trace, race.path, directory);
        return absl::StrCat("; ", NameOfJob(run->trace, race.jobs[0]), " and ",
                            NameOfJob(run->trace, race.jobs[1]), " race for ", what);
      }
    }
  }
  return "";
}

// The digest of the last file in `trace` that has the name of `model`. Temporary names in the
// content are ignored, unless the file outlasts the run.
std::optional<uint64_t> ContentLike(const FileVersion& model, const RunTrace& model_trace,
                                    const RunTrace& trace) {
  const std::string path = model_trace.Masked(model.path);
  for (const FileVersion& file : std::views::reverse(trace.files)) {
    if (file.digest && trace.Masked(file.path) == path)
      return file.survives ? file.digest->low : file.digest->masked;
  }
  return std::nullopt;
}

// Whether two runs still differ at the origin. The outputs that it reaches may also differ through
// other units, as a program does through each of its objects, and that does not count.
bool ShowsAt(const Origin& origin, const WatchedJob& watched, const std::string& directory,
             const Run& first, const Run& second) {
  if (!watched.Differ(first, second)) return false;
  if (!origin.on_both_sides()) return true;
  const RunTrace& trace = origin.runs[0]->trace;
  const FileVersion& file = trace.files[origin.files[0]];
  const std::optional<uint64_t> content = ContentLike(file, trace, first->trace);
  if (!content || content != ContentLike(file, trace, second->trace)) return true;
  const UnitId unit = BlameProcess(origin, directory).unit;
  return std::ranges::any_of(LeadsOf(watched, {first, second}, directory), [&](const Lead& lead) {
    return !lead.origin.traced() || lead.blame.unit == unit;
  });
}

// The kept copy of the origin's executable, if the run built that. Empty otherwise.
std::string ExecutableOf(const Origin& origin) {
  const RunRecord& run = *origin.runs[origin.side()];
  const auto built =
      run.trace.latest.find(run.trace.ProcessOf(origin.author(origin.side())).program);
  return built != run.trace.latest.end() ? run.LocationOf(run.trace.files[built->second]) : "";
}

// The experiments had to stop after the cause was confirmed. `lockstep explain` can go on.
std::vector<Diagnosis> Unfinished(Finding finding, std::string_view why) {
  absl::StrAppend(&finding.evidence, "; then ", why);
  finding.pending = true;
  return {{std::move(finding)}};
}

// Adds the remedy and the source lines to the finding. Lines that have the same causes stay
// together in one diagnosis.
std::vector<Diagnosis> AddSitesAndCure(Lab& lab, const Defect& defect, const std::string& directory,
                                       Finding finding) {
  if (!defect.cause.cut_short.empty())
    return Unfinished(std::move(finding), defect.cause.cut_short);
  absl::StatusOr<std::vector<GuiltyLine>> found = std::vector<GuiltyLine>();
  if (HasSites(defect.step)) found = LinesOfCause(lab, defect.watched, defect.cause, directory);
  if (!found.ok()) return Unfinished(std::move(finding), found.status().message());
  std::vector<GuiltyLine>& lines = *found;
  absl::StatusOr<Cure> cure = FindCure(lab, defect);
  if (!cure.ok()) {
    for (GuiltyLine& line : lines) finding.sites.push_back(std::move(line.place));
    return Unfinished(std::move(finding), cure.status().message());
  }
  finding.cure = *std::move(cure);
  if (lines.empty()) return {{std::move(finding)}};

  std::map<Dimensions, Diagnosis> by_causes;
  for (GuiltyLine& line : lines) {
    Diagnosis& diagnosis = by_causes.try_emplace(line.causes, Diagnosis{finding}).first->second;
    diagnosis.finding.sites.push_back(std::move(line.place));
    diagnosis.flips.push_back(std::move(line.flip));
  }
  std::vector<Diagnosis> diagnoses;
  for (auto& [causes, diagnosis] : by_causes) {
    // With several causes, the evidence has to say which one it is about.
    if (causes.size() > 1)
      diagnosis.finding.evidence = defect.cause.Evidence(NameOf(*defect.cause.dimension));
    for (const Dimension cause : causes) {
      if (cause != defect.cause.dimension) AddCauseOfSites(cause, diagnosis.finding);
    }
    diagnoses.push_back(std::move(diagnosis));
  }
  return diagnoses;
}

// Whether the compile was too large for its dumps. A short one may lack them for other reasons.
bool IsTooLargeToTrace(const Defect& defect) {
  constexpr double kLongestShortCompile = 0.3;
  const auto traces = ReadPassTraces(defect.step.trace.node(defect.step.index));
  return traces.ok() && defect.cause.runs[0]->seconds > kLongestShortCompile &&
         std::ranges::any_of(*traces, [](const PassTrace& each) { return each.steps.empty(); });
}

absl::StatusOr<NativeLoop> FindNativePlace(Lab& lab, const Defect& defect, const Finding& finding,
                                           const std::string& directory) {
  const Process& process = defect.step.trace.ProcessOf(defect.step.index);
  if (finding.cause == Dimension::kMemory)
    return FindAllocation(lab, defect.watched, defect.cause, directory);
  if (finding.cause == Dimension::kThreads && process.threaded && !process.followed)
    return FindPartingOfThreads(lab, defect.watched, defect.cause, process.name(), directory);
  if (finding.cause != Dimension::kHeap || finding.address != Address::kHeap) return NativeLoop();
  if (!lab.is_thorough() && IsTooLargeToTrace(defect)) {
    return NativeLoop{.notes = {"the loop at fault is not known: in a compile of this size the "
                                "search takes minutes, so it needs --trace full; `lockstep reduce` "
                                "can shrink the input first"}};
  }
  const LoopScope scope{std::string(process.name()), finding.blame.stage,
                        finding.blame.unit.is_in_process()};
  return FindLoop(lab, defect.watched, defect.cause, scope, directory);
}

// An interpreter's own code is of no interest, unless a native library inside it is at fault.
void AddNativePlace(Lab& lab, const Defect& defect, const std::string& directory,
                    Finding& finding) {
  if (!finding.sites.empty() || finding.pending ||
      (HasSites(defect.step) && !finding.blame.unit.is_in_process()))
    return;
  absl::StatusOr<NativeLoop> loop = FindNativePlace(lab, defect, finding, directory);
  if (!loop.ok()) {
    finding = Unfinished(std::move(finding), loop.status().message()).front().finding;
    return;
  }
  finding.loop = *std::move(loop);
  if (!finding.loop.site.empty() && finding.cure.text == AdviceFor(Dimension::kHeap))
    finding.cure.text = "in that loop, walk a container that keeps the order of insertion";
}

}  // namespace

absl::StatusOr<std::vector<Diagnosis>> Diagnose(Lab& lab, const WatchedJob& watched,
                                                const Cause& cause,
                                                std::span<const Cause> all_causes,
                                                const Origin& origin, std::array<int, 2> witnesses,
                                                const std::string& directory) {
  // The runs' files may be gone after the next experiment.
  const std::string bytes =
      cause.dimension == Dimension::kMemory ? DescribeUninitialisedBytes(watched, cause) : "";
  const std::string executable = origin.traced() ? ExecutableOf(origin) : "";
  absl::StatusOr<Blame> blame =
      BlamePassByExperiment(lab, watched.job, origin, cause.dimension, directory);
  if (!cause.dimension) RETURN_IF_ERROR(blame.status());
  Finding finding = FindingFor(origin, blame.value_or(BlameProcess(origin, directory)), witnesses);
  finding.cause = cause.dimension;
  finding.address = cause.address;
  finding.evidence =
      cause.dimension ? cause.Evidence() + bytes : cause.Evidence() + Hint(origin, lab.source());
  finding.evidence +=
      DescribeRace(cause, origin.runs[origin.side()],
                   origin.traced() ? origin.author(origin.side()) : kNoIndex, directory);
  if (cause.dimension) finding.cure.text = AdviceFor(*cause.dimension);
  if (!blame.ok()) return Unfinished(std::move(finding), blame.status().message());
  if (!cause.dimension || !origin.traced()) return std::vector<Diagnosis>{{std::move(finding)}};
  const WatchedJob reached = watched.Only(origin.outputs);
  const RunTrace& trace = origin.runs[origin.side()]->trace;
  const int author = origin.author(origin.side());
  const int feeder = FeederOf(trace, author);
  Step step = StepOf(trace, author);
  step.executable = executable;
  const Defect defect{reached,
                      cause,
                      all_causes,
                      step,
                      [&](const Run& first, const Run& second) {
                        // If file names vary, the names of the origin's outputs occur in no other
                        // run.
                        return ShowsAt(origin, origin.on_both_sides() ? reached : watched,
                                       directory, first, second);
                      },
                      feeder == kNoIndex ? std::nullopt : std::optional(StepOf(trace, feeder))};
  std::vector<Diagnosis> diagnoses = AddSitesAndCure(lab, defect, directory, std::move(finding));
  AddNativePlace(lab, defect, directory, diagnoses.front().finding);
  return diagnoses;
}

absl::StatusOr<std::vector<Diagnosis>> DiagnoseFailure(Lab& lab, const WatchedJob& watched,
                                                       const Cause& cause,
                                                       std::span<const Cause> all_causes,
                                                       std::array<int, 2> witnesses,
                                                       const std::string& directory) {
  Finding finding = FindingForSplit(cause.runs, witnesses, directory);
  finding.cause = cause.dimension;
  finding.address = cause.address;
  finding.evidence = cause.Evidence() + DescribeRace(cause, nullptr, kNoIndex, directory);
  if (!cause.dimension) return std::vector<Diagnosis>{{std::move(finding)}};
  const RunRecord& failed = *cause.runs[cause.runs[0]->succeeded() ? 1 : 0];
  const Defect defect{watched, cause, all_causes,
                      StepOf(failed.trace, BlameFailure(failed, directory).process),
                      [](const Run& /*first*/, const Run& /*second*/) { return false; }};
  return AddSitesAndCure(lab, defect, directory, std::move(finding));
}

}  // namespace lockstep::engine::explain
