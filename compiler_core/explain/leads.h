#pragma once

// Leads, and how they become findings.
//
// A lead is an origin (stage/origins.h) that has yet to be explained, with a name that identifies
// it in other pairs of runs. The strategies of this folder work through a list of leads. One defect
// often shows in many units, so their findings are grouped as they are added.

#include <array>
#include <string>
#include <vector>

#include "compiler_core/explain/explainer.h"
#include "compiler_core/explain/stage/origins.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

struct Lead {
  // Equal for the same origin in another pair of runs.
  std::string key() const {
    return blame.unit.name + "\n" + blame.unit.variant + "\n" + blame.unit.test + "\n" +
           executable + "\n" + product;
  }
  bool IsProgram() const { return blame.unit.is_in_process(); }
  bool IsAutotuner() const {
    return origin.on_both_sides() &&
           origin.runs[0]->trace.files[origin.files[0]].kind == FileVersion::Kind::kAutotunerChoice;
  }
  // Whether the leads have the same executable and stage, and so may well be one defect.
  bool Resembles(const Lead& other) const {
    return executable == other.executable && blame.stage == other.blame.stage;
  }

  Origin origin;
  Blame blame;
  // The base name of the unit's executable, or of an in-process compile's host.
  std::string executable;
  // What a compiler was told to write, if both runs keep that file. It tells apart two compiles of
  // one source.
  std::string product;
  // The indexes of two of the check's own runs that differ in an output which the origin reaches.
  std::array<int, 2> witnesses = {};
};

// Compares two runs of `watched`. The witnesses are left for the caller to fill in.
std::vector<Lead> LeadsOf(const WatchedJob& watched, const std::array<Run, 2>& runs,
                          const std::string& directory,
                          const InputsMatter& inputs_matter = nullptr);

// Compares the first successful run with each other one. The most important leads come first.
std::vector<Lead> LeadsOf(const Evidence& evidence, const InputsMatter& inputs_matter = nullptr);

// The whole command with all its outputs.
WatchedJob WholeCommand(const Evidence& evidence);
// The conditions of two of a check's runs, made repeatable: each varied dimension that was left to
// the system gets a seeded value. `indexes` are the runs' positions in the check.
std::array<Conditions, 2> RepeatableConditions(const ConditionSource& source,
                                               const std::array<Run, 2>& runs,
                                               std::array<int, 2> indexes);

// Compares the instructions in the binaries of two nodes.
MachineCode CompareInstructions(const RunTrace& first_trace, int first,
                                const RunTrace& second_trace, int second);

// A finding with the stage `blame`, shown by the origin's runs. It has no cause yet.
Finding FindingFor(const Origin& origin, Blame blame, std::array<int, 2> witnesses);

// A finding for a lead that no experiment explains. `why` gives the reason, and becomes its
// evidence.
absl::StatusOr<Finding> Unexplained(const Evidence& evidence, const Lead& lead, std::string why);

// Adds a further cause to a finding that names its source lines. The main cause is then the last in
// the order of Dimension. It must not depend on which was found first, since a finding's id is made
// from it.
void AddCauseOfSites(Dimension cause, Finding& finding);

// Adds the finding to the list. If the list has one for the same defect, with the same kind, tool,
// stage, causes and remedy, that one takes over the new finding's units, outputs and sites instead.
void AddOrGroup(Finding finding, std::vector<Finding>& findings);

}  // namespace lockstep::engine::explain
