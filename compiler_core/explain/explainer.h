#pragma once

// Turns the differences between a check's runs into findings.
//
// The runs' own traces give the leads (leads.h): the units in which a difference began. Experiments
// then add the cause, the pass, the source lines and a remedy. A command that fails in only some
// runs is explained first. Then the leads go to tests.h if any of them is an in-process compile or
// belongs to a test, and otherwise to processes.h. Two kinds of difference are kept out of those
// experiments, since a correct program on a GPU has both, and come last: an autotuner's choice
// (autotuners.h) and debug information (debug_info.h).

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/explain/lab/lab.h"
#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// What an explanation starts from: a check's command, its rules for outputs and its finished runs.
struct Evidence {
  std::shared_ptr<const Job> job;
  const OutputRules& rules;
  std::span<const Run> runs;
};

// Finds where the runs differ, from their own traces and without experiments. The result is empty
// just if the runs agree. The findings are pending, except for an autotuner with no setting to try.
absl::StatusOr<std::vector<Finding>> LocateDifferences(const Evidence& evidence);

// Finds where the runs differ, and adds causes, passes, lines and remedies by experiment. If the
// experiments cannot go on, as when the budget runs out or the check is cancelled, the remaining
// findings are pending and say why. Those keep any cause that was confirmed. The most important
// findings come first, and among equals those with a cause.
absl::StatusOr<std::vector<Finding>> ExplainDifferences(const Evidence& evidence, Lab& lab);

}  // namespace lockstep::engine::explain
