#include "compiler_core/workflows/common/recorder.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/judge/stored_trace.h"

namespace lockstep::engine {
namespace {

// Larger outputs are compared, but neither kept nor described.
constexpr uint64_t kLargestKeptOutput = uint64_t{1} << 30;
constexpr size_t kLargestTrace = size_t{1} << 30;

// The bytes of an output, which may be too large to hold in memory.
struct Content {
  std::string_view view() const { return file != nullptr ? file->content() : text; }

  std::string text;
  // In place of `text`: a regular file, and its path.
  std::unique_ptr<const MappedFile> file;
  std::string path;
};

std::optional<Content> ContentToShow(const WrittenFile& file) {
  if (file.digest.size > kLargestKeptOutput) return std::nullopt;
  if (file.is_link) {
    absl::StatusOr<std::string> target = ReadContent(file);
    return target.ok() ? std::optional(Content{*std::move(target)}) : std::nullopt;
  }
  auto mapped = MappedFile::Open(file.location);
  if (!mapped.ok()) return std::nullopt;
  return Content{.file = *std::move(mapped), .path = file.location};
}

// Returns the two versions of the output that shows the finding. The files of the experiments may
// have been deleted to save space. Then the stage's result is used if it has the same bytes, and
// otherwise the files of the witnesses.
std::optional<std::array<Content, 2>> ShownContents(const Finding& finding,
                                                    const explain::Evidence& evidence) {
  std::array<std::optional<Content>, 2> contents;
  for (int side = 0; side < 2; ++side) {
    contents[side] = ContentToShow(finding.shown_files[side]);
    const std::string& after = finding.blame.after[side];
    if (!contents[side] && DigestContent(after).SameBytes(finding.shown_files[side].digest))
      contents[side] = Content{after};
  }
  const bool takes_witnesses = !contents[0] || !contents[1];
  const std::vector<int> witnesses =
      finding.witnesses.size() == 2 ? finding.witnesses
                                    : std::vector{0, static_cast<int>(evidence.runs.size()) - 1};
  for (int side = 0; side < 2 && takes_witnesses; ++side) {
    const Outputs outputs = evidence.rules.Select(*evidence.runs[witnesses[side]]);
    const auto found = outputs.find(finding.shown_output);
    contents[side] = found != outputs.end() ? ContentToShow(found->second.file) : std::nullopt;
  }
  auto& [first, second] = contents;
  if (!first || !second || first->view() == second->view()) return std::nullopt;
  return std::array{*std::move(first), *std::move(second)};
}

void RecordPlaces(const Finding& finding, v1::Finding& message) {
  message.set_site(ValidUtf8(finding.sites.empty() ? finding.loop.site : finding.sites[0]));
  for (const Place& place : finding.places) {
    v1::Place& entry = *message.add_places();
    entry.set_site(ValidUtf8(place.site));
    entry.set_function(ValidUtf8(place.function));
    entry.set_source(ValidUtf8(place.source));
    entry.set_made_at(ValidUtf8(place.made_at));
    entry.set_made_source(ValidUtf8(place.made_source));
    entry.set_elements(ValidUtf8(place.elements));
    entry.set_digest(place.digest);
    entry.set_made_digest(place.made_digest);
  }
  if (!finding.places.empty()) message.set_made_at(message.places(0).made_at());
  const NativeLoop& loop = finding.loop;
  for (const std::string& frame : loop.stack) message.add_stack(ValidUtf8(frame));
  for (const std::string& frame : loop.allocated_at) message.add_allocated_at(ValidUtf8(frame));
  for (const std::string& site : loop.candidates) message.add_candidates(ValidUtf8(site));
  for (const std::string& note : loop.notes) message.add_loop_notes(ValidUtf8(note));
}

void RecordChange(const Change& change, v1::Finding& message) {
  // Such a variable asks a probe to do what the remedy's text describes, and is of no use in a
  // build.
  const auto is_own = [](const auto& entry) { return entry.first.starts_with("LOCKSTEP_"); };
  if (change == Change() || std::ranges::any_of(change.variables, is_own)) return;
  v1::Change& entry = *message.mutable_change();
  entry.set_program(ValidUtf8(change.program));
  entry.set_called(ValidUtf8(change.called));
  for (const std::string& pattern : change.patterns) entry.add_arguments(ValidUtf8(pattern));
  for (const std::string& variable : ListVariables(change.variables))
    entry.add_variables(ValidUtf8(variable));
  entry.set_cmake(change.cmake);
}

}  // namespace

v1::Finding::Cause CauseOf(Dimension dimension) {
  switch (dimension) {
    case Dimension::kProcessId:
      return v1::Finding::PROCESS_ID;
    case Dimension::kTime:
      return v1::Finding::TIME;
    case Dimension::kRandom:
      return v1::Finding::RANDOM;
    case Dimension::kHashSeed:
      return v1::Finding::HASH_SEED;
    case Dimension::kThreads:
      return v1::Finding::THREADS;
    case Dimension::kPath:
      return v1::Finding::BUILD_PATH;
    case Dimension::kFileTime:
      return v1::Finding::FILE_TIME;
    case Dimension::kDirectoryOrder:
      return v1::Finding::DIRECTORY_ORDER;
    case Dimension::kLocale:
      return v1::Finding::LOCALE;
    case Dimension::kEnvironment:
      return v1::Finding::ENVIRONMENT;
    case Dimension::kElapsedTime:
      return v1::Finding::ELAPSED_TIME;
    case Dimension::kMemory:
      return v1::Finding::UNINITIALISED_MEMORY;
    case Dimension::kCpuCount:
      return v1::Finding::CPU_COUNT;
    case Dimension::kCpuModel:
      return v1::Finding::CPU_MODEL;
    case Dimension::kMemorySize:
      return v1::Finding::MEMORY_SIZE;
    case Dimension::kInode:
      return v1::Finding::INODE;
    case Dimension::kLeftovers:
      return v1::Finding::LEFTOVER_STATE;
    case Dimension::kHistory:
      return v1::Finding::COMPILE_ORDER;
    case Dimension::kHeap:
      return v1::Finding::HEAP_ORDER;
    case Dimension::kBlockOrder:
      return v1::Finding::BLOCK_ORDER;
  }
  return v1::Finding::UNKNOWN;
}

v1::Finding::Kind KindOf(Finding::Kind kind) {
  switch (kind) {
    case Finding::Kind::kOutputDiffers:
      return v1::Finding::OUTPUT_DIFFERS;
    case Finding::Kind::kInputRejected:
      return v1::Finding::INPUT_REJECTED;
    case Finding::Kind::kCrashed:
      return v1::Finding::CRASHED;
    case Finding::Kind::kReconverged:
      return v1::Finding::RECONVERGED;
    case Finding::Kind::kInvalidIr:
      return v1::Finding::INVALID_IR;
    case Finding::Kind::kKeyCollision:
      return v1::Finding::KEY_COLLISION;
    case Finding::Kind::kLatent:
      return v1::Finding::LATENT;
    case Finding::Kind::kRanksDiffer:
      return v1::Finding::RANKS_DIFFER;
    case Finding::Kind::kRankSpecific:
      return v1::Finding::RANK_SPECIFIC;
  }
  return v1::Finding::KIND_UNSPECIFIED;
}

void RecordOutput(const std::string& name, const WrittenFile& file, v1::Output& message) {
  message.set_path(ValidUtf8(name));
  message.set_digest(file.digest.Hex().data());
  message.set_size(file.digest.size);
}

void RecordUnits(std::span<const UnitId> units, v1::Finding& message) {
  const auto record = [&](std::string UnitId::* field, auto& list) {
    list.Clear();
    if (std::ranges::all_of(units, &std::string::empty, field)) return;
    for (const UnitId& unit : units) list.Add(ValidUtf8(unit.*field));
  };
  message.set_unit(ValidUtf8(units[0].name));
  record(&UnitId::name, *message.mutable_units());
  record(&UnitId::variant, *message.mutable_variants());
  record(&UnitId::test, *message.mutable_tests());
}

absl::Status Recorder::RecordRuns() {
  for (const Run& run : evidence_.runs) {
    v1::Run& message = *check_.add_runs();
    RETURN_IF_ERROR(Record(*run, message));
    for (const auto& [name, output] : evidence_.rules.Select(*run))
      RecordOutput(name, output.file, *message.add_outputs());
  }
  return absl::OkStatus();
}

absl::Status Recorder::KeepOutputs(bool all) {
  const auto first = std::ranges::find_if(evidence_.runs, &RunRecord::succeeded);
  if (first == evidence_.runs.end()) return absl::OkStatus();
  auto entry = check_.mutable_runs(static_cast<int>(first - evidence_.runs.begin()))
                   ->mutable_outputs()
                   ->begin();
  for (const auto& [name, output] : evidence_.rules.Select(**first)) {
    // A key is small, and its parts tell `compare` why a cache missed.
    const bool is_key =
        output.version != kNoIndex && (*first)->trace.files[output.version].is_key();
    const std::optional<Content> content =
        all || is_key || binary::IsArrayName(name) ? ContentToShow(output.file) : std::nullopt;
    if (content) {
      ASSIGN_OR_RETURN(*entry->mutable_blob(), sink_.Keep(content->view()));
    }
    ++entry;
  }
  return absl::OkStatus();
}

absl::Status Recorder::RecordAttachments(std::span<const std::string> globs) {
  for (int index = 0; index < check_.runs_size() && !globs.empty(); ++index) {
    const RunRecord& run = *evidence_.runs[index];
    v1::Run& message = *check_.mutable_runs(index);
    for (const std::string& folder : run.folders) {
      const auto lists = [&](const std::string& glob) {
        return glob.ends_with('/') && MatchesGlob(glob, folder) &&
               !MatchesGlob(glob, DirectoryName(folder));
      };
      if (std::ranges::any_of(globs, lists))
        message.add_attachments()->set_path(ValidUtf8(folder + "/"));
    }
    for (const auto& [path, file] : run.files) {
      const auto keeps = [&](const std::string& glob) {
        return !glob.ends_with('/') && MatchesGlob(glob, path);
      };
      if (std::ranges::none_of(globs, keeps)) continue;
      v1::Output& entry = *message.add_attachments();
      RecordOutput(path, file, entry);
      if (const std::optional<Content> content = ContentToShow(file)) {
        ASSIGN_OR_RETURN(*entry.mutable_blob(), sink_.Keep(content->view()));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Recorder::RecordExperiments(std::span<const explain::Lab::Experiment> experiments) {
  for (const explain::Lab::Experiment& experiment : experiments) {
    v1::Run& message = *check_.add_experiments();
    message.set_purpose(ValidUtf8(experiment.purpose));
    RETURN_IF_ERROR(Record(*experiment.run, message));
  }
  return absl::OkStatus();
}

absl::Status Recorder::Record(const RunRecord& run, v1::Run& message) {
  message.set_target(evidence_.job->directives.target);
  for (const Dimension dimension : AllDimensions()) {
    (*message.mutable_conditions())[std::string(NameOf(dimension))] = run.conditions[dimension];
  }
  message.set_exit_code(run.exit_code);
  message.set_jobs_were_free(run.jobs_were_free);
  message.set_seconds(run.seconds);
  message.set_cpu_seconds(run.cpu_seconds);
  ASSIGN_OR_RETURN(
      const std::string trace,
      SerializedTraceOf(run.trace, evidence_.rules.program_names(), evidence_.job->directory));
  if (trace.size() > kLargestTrace) return absl::OkStatus();
  ASSIGN_OR_RETURN(*message.mutable_trace(), sink_.Keep(trace));
  return absl::OkStatus();
}

absl::Status Recorder::RecordFindings(std::span<const Finding> findings) {
  check_.clear_findings();
  for (const Finding& finding : findings) {
    RETURN_IF_ERROR(Record(finding, *check_.add_findings()));
    RETURN_IF_ERROR(KeepWitnessOutputs(finding));
  }
  return absl::OkStatus();
}

absl::Status Recorder::Record(const Finding& finding, v1::Finding& message) {
  const Blame& blame = finding.blame;
  message.set_kind(KindOf(finding.kind));
  message.set_tool(ValidUtf8(blame.tool));
  message.set_stage(ValidUtf8(blame.stage));
  std::string detail = blame.detail;
  if (!blame.failed_later_in.empty())
    absl::StrAppend(&detail, " (the failure comes later, in ", blame.failed_later_in, ")");
  message.set_stage_detail(ValidUtf8(detail));
  std::vector<UnitId> units = {blame.unit};
  std::ranges::copy(finding.other_units, std::back_inserter(units));
  RecordUnits(units, message);
  message.set_pending(finding.pending);
  static_assert(static_cast<int>(MachineCode::kOtherInstructions) ==
                v1::Finding::OTHER_INSTRUCTIONS);
  message.set_machine_code(static_cast<v1::Finding::MachineCode>(finding.machine_code));
  for (const std::string& line : finding.rejected_lines)
    message.add_rejected_lines(ValidUtf8(line));
  if (finding.cause) message.set_cause(CauseOf(*finding.cause));
  static_assert(static_cast<int>(Address::kExecutable) == v1::Finding::EXECUTABLE);
  if (finding.cause == Dimension::kHeap)
    message.set_address(static_cast<v1::Finding::Address>(finding.address));
  for (const Dimension cause : finding.other_causes) message.add_other_causes(CauseOf(cause));
  for (const std::string& site : finding.sites) message.add_sites(ValidUtf8(site));
  RecordPlaces(finding, message);
  RecordChange(finding.cure.change, message);
  if (finding.autotuned) message.set_cause(v1::Finding::AUTOTUNE);
  message.set_confirmed(finding.cause || finding.autotuned);
  message.set_evidence(ValidUtf8(finding.evidence));
  message.set_remedy(ValidUtf8(finding.cure.text));
  message.set_remedy_runs(finding.cure.runs);
  for (const std::string& remedy : finding.cure.failed)
    message.add_failed_remedies(ValidUtf8(remedy));
  for (const int witness : finding.witnesses) message.add_witnesses(witness);
  for (const std::string& output : finding.outputs) message.add_outputs(ValidUtf8(output));
  message.set_message(ValidUtf8(finding.message));
  RecordDifference(finding, message);
  for (int side = 0; side < 2 && blame.is_ir; ++side) {
    if (blame.before[side].empty() && blame.after[side].empty()) continue;
    v1::Snapshot& snapshot = *message.add_snapshots();
    if (!blame.before[side].empty()) {
      ASSIGN_OR_RETURN(*snapshot.mutable_before(), sink_.Keep(blame.before[side]));
    }
    if (!blame.after[side].empty()) {
      ASSIGN_OR_RETURN(*snapshot.mutable_after(), sink_.Keep(blame.after[side]));
    }
  }
  return absl::OkStatus();
}

// The summary describes the final output, which the user knows. The diff is of the stage's own
// result, which is closer to the defect.
void Recorder::RecordDifference(const Finding& finding, v1::Finding& message) const {
  const Blame& blame = finding.blame;
  if (finding.kind == Finding::Kind::kLatent) {
    binary::DifferenceOptions options = options_;
    options.first_label = "blocks in their own order";
    options.second_label = "blocks in another order";
    message.set_diff(
        ValidUtf8(binary::DescribeDifference(blame.after[0], blame.after[1], options).diff));
  }
  if (finding.shown_output.empty()) return;
  const auto describe = [&](std::string_view first, std::string_view second,
                            const std::string& label, std::vector<std::string> files = {}) {
    binary::DifferenceOptions options = options_;
    if (std::ranges::none_of(files, &std::string::empty)) options.files = std::move(files);
    options.first_label = absl::StrCat(label, " (", finding.sides[0], ")");
    options.second_label = absl::StrCat(label, " (", finding.sides[1], ")");
    return binary::DescribeDifference(first, second, options);
  };
  const auto& [first, second] = finding.shown_files;
  const std::optional<std::array<Content, 2>> contents = ShownContents(finding, evidence_);
  binary::Difference difference;
  if (first.location.empty() || second.location.empty()) {
    difference.summary = {absl::StrCat("only some runs write ", finding.shown_output)};
  } else if (first.digest.SameBytes(second.digest)) {
    difference.summary = {absl::StrCat(finding.shown_output,
                                       " differs only in its type or its permission to execute")};
  } else if (contents) {
    const auto& [one, other] = *contents;
    difference = describe(one.view(), other.view(), finding.shown_output, {one.path, other.path});
  }
  if (blame.after[0] != blame.after[1] &&
      (!contents || blame.after[0] != contents->front().view())) {
    binary::Difference own = describe(blame.after[0], blame.after[1], "after " + blame.stage);
    difference.diff = std::move(own.diff);
    if (difference.summary.empty()) difference.summary = std::move(own.summary);
  }
  if (!blame.remark.empty()) difference.summary.push_back(blame.remark);
  for (const std::string& line : difference.summary) message.add_differences(ValidUtf8(line));
  message.set_diff(ValidUtf8(difference.diff));
}

absl::Status Recorder::KeepWitnessOutputs(const Finding& finding) {
  if (finding.witnesses.size() != 2) return absl::OkStatus();
  const auto select = [&](int side) {
    return evidence_.rules.Select(*evidence_.runs[finding.witnesses[side]]);
  };
  const std::array outputs = {select(0), select(1)};
  const std::vector<std::string> differing = DifferingOutputs(outputs[0], outputs[1]);
  for (int side = 0; side < 2; ++side) {
    int index = 0;
    for (const auto& [name, output] : outputs[side]) {
      v1::Output& entry = *check_.mutable_runs(finding.witnesses[side])->mutable_outputs(index++);
      if (!entry.blob().empty() || !std::ranges::binary_search(differing, name)) continue;
      if (const std::optional<Content> content = ContentToShow(output.file)) {
        ASSIGN_OR_RETURN(*entry.mutable_blob(), sink_.Keep(content->view()));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::engine
