#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "compiler_core/binary/difference.h"
#include "compiler_core/engine.h"
#include "compiler_core/explain/explainer.h"

namespace lockstep::engine {

// Translates runs and findings into a check's message. Traces, IR and the content of outputs go to
// the sink, and the message has their blob ids. All text is made valid UTF-8 on the way.
class Recorder {
 public:
  Recorder(CheckSink& sink, const explain::Evidence& evidence, binary::DifferenceOptions options,
           v1::Check& check)
      : sink_(sink), evidence_(evidence), options_(std::move(options)), check_(check) {}

  absl::Status RecordRuns();
  // Stores the outputs of the first successful run: `all` of them, or only its arrays and cache
  // keys. Call RecordRuns first.
  absl::Status KeepOutputs(bool all);
  // Stores the files that match Setup::attachments. Call RecordRuns first.
  absl::Status RecordAttachments(std::span<const std::string> globs);
  absl::Status RecordExperiments(std::span<const explain::Lab::Experiment> experiments);
  // Replaces the check's findings. If they have witnesses, call RecordRuns first.
  absl::Status RecordFindings(std::span<const Finding> findings);

 private:
  absl::Status Record(const RunRecord& run, v1::Run& message);
  absl::Status Record(const Finding& finding, v1::Finding& message);
  void RecordDifference(const Finding& finding, v1::Finding& message) const;
  absl::Status KeepWitnessOutputs(const Finding& finding);

  CheckSink& sink_;
  const explain::Evidence& evidence_;
  const binary::DifferenceOptions options_;
  v1::Check& check_;
};

v1::Finding::Cause CauseOf(Dimension dimension);
v1::Finding::Kind KindOf(Finding::Kind kind);

// Fills in every field but `blob`.
void RecordOutput(const std::string& name, const WrittenFile& file, v1::Output& message);

// Replaces the units that a finding lists. `units` must not be empty.
void RecordUnits(std::span<const UnitId> units, v1::Finding& message);

}  // namespace lockstep::engine
