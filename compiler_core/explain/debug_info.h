#pragma once

// Explains the binaries of in-process compiles that differ only in their debug information.
//
// A JIT that writes each kernel's source to a file puts that file's time into the kernel's line
// table, so every kernel of a correct program differs. That must neither hide a real defect nor use
// up the budget. So all other experiments compare stripped binaries (OutputRules::Stripped), and
// these outputs come last, all together.
//
// The clock is tried first, with two runs: each takes one witness's conditions and the other's
// clock. If each then gives the other witness's bytes, the clock is the cause and there is no
// other. Otherwise the general search of processes.h takes over.

#include <set>
#include <string>
#include <vector>

#include "compiler_core/explain/leads.h"

namespace lockstep::engine::explain {

class DebugInfoExplainer {
 public:
  // `copies` names the files that are copies of such binaries.
  DebugInfoExplainer(const Evidence& evidence, std::set<std::string> copies, Lab& lab);

  // Tells the lab which runs Explain will ask for if the clock is the cause.
  void ExpectTrials() const;
  // Does nothing unless two of the check's runs have such outputs.
  absl::Status Explain(std::vector<Finding>& findings) const;

 private:
  // The names of the outputs that differ between the runs, but not once they are stripped.
  std::set<std::string> Differing(const Run& first, const Run& second) const;
  // The witnesses' conditions, and then the same two with their clocks exchanged.
  std::vector<Conditions> Crossed() const;
  // Returns whether the clock is the cause, and then adds the findings.
  absl::StatusOr<bool> BlameClock(std::vector<Finding>& findings) const;

  const Evidence& evidence_;
  const OutputRules stripped_;
  const std::set<std::string> copies_;
  Lab& lab_;
  std::vector<Lead> leads_;
};

}  // namespace lockstep::engine::explain
