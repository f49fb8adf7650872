#include "compiler_core/explain/stage/stage_blame.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/explain/stage/pass_search.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/model/cache_key.h"
#include "compiler_core/model/gap.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/trace/divergence.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::explain {
namespace {

constexpr uint64_t kLargestShownFile = 24 << 20;

bool IsCompressor(const Process& process) {
  return std::ranges::count(std::array{"gzip", "pigz", "bzip2", "xz", "zstd"}, process.name()) != 0;
}

void NameSuspect(std::span<const Sample> samples, const Suspect& suspect, Blame& blame) {
  const Sample& sample = samples[suspect.samples[0]];
  std::string pass =
      suspect.divergence ? suspect.divergence->stage : sample.traces[suspect.trace].emitter;
  if (pass.empty()) pass = "emitter";
  // One compiler may run inside another, as clang does as nvcc's host compiler, or behind a driver,
  // as cc1 does. The stage then names that program as well as the pass.
  const RunTrace& trace = sample.run->trace;
  const Step step = StepOf(trace, sample.node);
  const Manifest* own = CompilerProbe(trace, step.index);
  const bool nested = own != nullptr && step.index != step.unit_index &&
                      (own != CompilerProbe(trace, step.unit_index) || HasDeepTrace(step));
  blame.stage = nested ? absl::StrCat(blame.stage, ": ", pass) : pass;
  blame.detail = suspect.divergence ? DescribePlace(*suspect.divergence)
                                    : "the IR is the same after every pass";
}

void TakeTexts(std::span<const Sample> samples, const Suspect& suspect, Blame& blame) {
  Blame shown = blame;
  for (int side = 0; side < 2; ++side) {
    const std::map<size_t, std::string>& texts =
        samples[suspect.samples[side]].traces[suspect.trace].texts;
    const auto text = [&](const std::optional<size_t>& step) {
      return step && texts.contains(*step) ? texts.at(*step) : "";
    };
    shown.before[side] = text(suspect.divergence->before[side]);
    shown.after[side] = text(suspect.divergence->after[side]);
  }
  shown.is_ir = true;
  if (shown.after[0] != shown.after[1]) blame = std::move(shown);
}

absl::StatusOr<std::vector<Sample>> SamplesOf(const Origin& origin) {
  std::vector<Sample> samples;
  // A cache key is not made by a pass, and traces leave out debug information.
  if (origin.only_in_debug_info() ||
      (origin.on_both_sides() && origin.runs[0]->trace.files[origin.files[0]].is_key()))
    return samples;
  for (int side = 0; side < 2 && origin.on_both_sides(); ++side) {
    ASSIGN_OR_RETURN(samples.emplace_back(), TakeSample(origin.runs[side], origin.author(side)));
  }
  return samples;
}

// Adds to the blame of an in-process compile what its code and its cache keys show.
void DescribeProgram(const Origin& origin, Blame& blame) {
  const RunRecord& run = *origin.runs[origin.side()];
  const RunRecord& other = *origin.runs[1 - origin.side()];
  const int author = origin.author(origin.side());
  if (!origin.on_both_sides()) {
    const int twin = FindTwin(run.trace, author, other.trace);
    const std::string stage = twin != kNoIndex ? other.trace.CompileAt(twin)->died_in : "";
    blame.detail = stage.empty() ? "only some runs compile it" : "it fails there in some runs";
    if (!stage.empty()) blame.stage = stage;
    return;
  }
  const FileVersion& file = run.trace.files[origin.files[0]];
  if (origin.only_in_debug_info()) {
    blame.stage = file.stage;
    return;
  }
  if (file.is_key()) {
    blame.stage = file.label;
    blame.remark = "one program has two cache keys, and the same code";
    return;
  }
  for (const int mine : run.trace.node(author).writes) {
    for (const int theirs : other.trace.node(origin.author(1)).writes) {
      const FileVersion& key = run.trace.files[mine];
      if (key.is_key() && key.digest->SameBytes(*other.trace.files[theirs].digest))
        blame.remark = "one cache key maps to different code: a cache serves whichever came first";
    }
  }
}

}  // namespace

int FeederOf(const RunTrace& trace, int node) {
  if (const std::vector<int> pipeline = PipelineTo(trace, node); pipeline.size() > 1)
    return pipeline[0];
  const Process& writer = trace.ProcessOf(node);
  if (Unit(trace, node).IsCompilation() || !IsCompressor(writer) ||
      writer.input <= wire::Event::kRedirected || writer.parent == kNoIndex)
    return kNoIndex;
  // No process has the pipe as its standard output, so the parent feeds it, as tar does gzip.
  int feeder = writer.parent;
  while (feeder != 0 && trace.processes[feeder].input == writer.input)
    feeder = trace.processes[feeder].parent;
  return feeder;
}

Blame BlameProcess(const Origin& origin, const std::string& directory) {
  const RunRecord& run = *origin.runs[origin.side()];
  if (!origin.traced()) {
    Blame blame{.unit = {*origin.outputs.begin()},
                .stage = "untraced",
                .detail = "no process was seen writing it"};
    if (run.trace.unseen_programs.size() == 1) {
      blame.stage = blame.tool = BaseName(*run.trace.unseen_programs.begin());
      blame.detail += ", and this is the one program that could not be observed";
    }
    return blame;
  }
  const int author = origin.author(origin.side());
  const Unit unit(run.trace, author);
  const FileVersion& file = run.trace.files[origin.files[origin.side()]];
  const std::string path = run.trace.Masked(ShownPath(run.trace, file.path, directory));
  Blame blame{unit.IsCompilation() ? unit.Id(directory)
                                   : UnitId{.name = path, .test = TestOf(run.trace, author)},
              unit.Tool(), StageName(run.trace, author)};
  if (unit.in_process() != nullptr) {
    DescribeProgram(origin, blame);
    return blame;
  }
  if (!origin.on_both_sides()) {
    blame.detail = absl::StrCat("only some runs write ", path);
    return blame;
  }

  const FileVersion& other = origin.runs[1]->trace.files[origin.files[1]];
  if (binary::IsArrayName(file.path) && !unit.IsCompilation()) {
    blame.stage = "run time";
    blame.detail = "the traced code that leads to it is the same in both runs";
  } else if (std::ranges::any_of(file.writers, [&](const FileVersion::Writer& writer) {
               return !run.trace.Descends(writer.process, author) &&
                      !run.trace.Descends(author, writer.process);
             })) {
    blame.detail = "one of several processes that write this file";
  } else if (SignatureOf(run.trace, unit.root()) !=
             SignatureOf(origin.runs[1]->trace,
                         Unit(origin.runs[1]->trace, origin.author(1)).root())) {
    blame.detail = "its arguments already differ";
  } else if (file.digest && other.digest && file.digest->masked == other.digest->masked &&
             author != unit.root()) {
    blame.detail = "earlier stages differ only in temporary names";
  }
  if (const int feeder = FeederOf(run.trace, author); feeder != kNoIndex) {
    blame.detail =
        absl::StrCat("or what it reads through a pipe from ", Unit(run.trace, feeder).Tool());
  }
  return blame;
}

absl::StatusOr<Blame> BlamePass(const Origin& origin, const std::string& directory,
                                std::span<const PassTrace> traces) {
  Blame blame = BlameProcess(origin, directory);
  ASSIGN_OR_RETURN(std::vector<Sample> samples, SamplesOf(origin));
  for (size_t side = 0; side < std::min(samples.size(), traces.size()); ++side)
    samples[side].traces = {traces[side]};
  const std::optional<Suspect> suspect = FindSuspect(samples);
  if (suspect) NameSuspect(samples, *suspect, blame);
  for (int side = 0; side < 2 && origin.on_both_sides(); ++side) {
    const RunRecord& run = *origin.runs[side];
    const FileVersion& file = run.trace.files[origin.files[side]];
    const bool small = file.digest && file.digest->size <= kLargestShownFile;
    const absl::StatusOr<std::string> content = ReadFile(small ? run.LocationOf(file) : "");
    if (!content.ok()) {
      blame.after = {};
      break;
    }
    const bool temporary_text = !file.survives && !absl::StrContains(*content, '\0');
    blame.after[side] = temporary_text ? run.trace.Masked(*content) : *content;
  }
  if (suspect && suspect->divergence) TakeTexts(samples, *suspect, blame);
  if (origin.on_both_sides() && origin.runs[0]->trace.files[origin.files[0]].is_key()) {
    const std::set<std::string> parts = DifferingKeyParts(blame.after[0], blame.after[1]);
    if (!parts.empty()) blame.detail = absl::StrCat("it differs in ", SomeOf(parts));
  }
  return blame;
}

absl::StatusOr<Blame> BlamePassByExperiment(Lab& lab, const std::shared_ptr<const Job>& job,
                                            const Origin& origin, std::optional<Dimension> cause,
                                            const std::string& directory) {
  ASSIGN_OR_RETURN(Blame blame, BlamePass(origin, directory));
  ASSIGN_OR_RETURN(const std::vector<Sample> models, SamplesOf(origin));
  if (models.empty()) return blame;
  PassSearch search(lab, job, origin, cause, models);
  ASSIGN_OR_RETURN(const Sampling found, search.Find());
  if (!found.suspect) return blame;
  blame.stage = BlameProcess(origin, directory).stage;
  NameSuspect(found.samples, *found.suspect, blame);
  if (!found.suspect->divergence) return blame;
  ASSIGN_OR_RETURN(const Sampling shown, search.Capture(found, blame.stage));
  if (shown.suspect) TakeTexts(shown.samples, *shown.suspect, blame);
  return blame;
}

}  // namespace lockstep::engine::explain
