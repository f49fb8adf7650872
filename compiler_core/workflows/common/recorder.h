#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "compiler_core/binary/difference.h"
#include "compiler_core/engine.h"
#include "compiler_core/explain/explainer.h"

namespace lockstep::engine {

// Writes runs and findings into a check's message, and has the sink keep what is large.
class Recorder {
 public:
  Recorder(CheckSink& sink, const explain::Evidence& evidence, binary::DifferenceOptions options,
           v1::Check& check)
      : sink_(sink), evidence_(evidence), options_(std::move(options)), check_(check) {}

  absl::Status RecordRuns();
  // Comes after RecordRuns. Keeps the arrays of the first successful run, or all its outputs.
  absl::Status KeepOutputs(bool all);
  // Comes after RecordRuns. See Setup::attachments.
  absl::Status RecordAttachments(std::span<const std::string> globs);
  absl::Status RecordExperiments(std::span<const explain::Lab::Experiment> experiments);
  // Replaces any that were recorded before. The runs that they name have to be recorded first.
  absl::Status RecordFindings(std::span<const Finding> findings);

 private:
  absl::Status Record(const RunRecord& run, v1::Run& message);
  absl::Status Record(const Finding& finding, v1::Finding& message);
  std::array<std::optional<std::string>, 2> ShownContents(const Finding& finding) const;
  void RecordDifference(const Finding& finding, v1::Finding& message) const;
  absl::Status KeepWitnessOutputs(const Finding& finding);

  CheckSink& sink_;
  const explain::Evidence& evidence_;
  const binary::DifferenceOptions options_;
  v1::Check& check_;
};

v1::Finding::Cause CauseOf(Dimension dimension);
v1::Finding::Kind KindOf(Finding::Kind kind);

// Fills in all but the blob.
void RecordOutput(const std::string& name, const WrittenFile& file, v1::Output& message);
// Those of a recorded run's outputs, by path.
std::map<std::string, std::string> DigestsOf(const v1::Run& run);

// Replaces the units that a finding lists. There has to be one.
void RecordUnits(std::span<const UnitId> units, v1::Finding& message);

}  // namespace lockstep::engine
