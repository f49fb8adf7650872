#pragma once

// The rules of evidence for runs that are known only by their stored messages.
//
// judge.h rules on runs whose files are still there. Some evidence comes later than that: a run on
// another worker, the launcher's plain run, or a replay. Such evidence can only take a pass away.
// Nothing here turns a check into a pass.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "proto/check.pb.h"

namespace lockstep::engine {

// Whether one of the check's runs has outputs that count. A suite that exits with 1 because some of
// its tests failed still has those.
bool Succeeded(const v1::Run& run, const v1::Check& check);

// The sorted paths of the outputs that have different digests, or that only one of the runs has.
std::vector<std::string> DifferingPaths(const v1::Run& first, const v1::Run& second);

// Makes the check NONDETERMINISTIC, because the witnesses of `finding` disagree. The finding
// replaces all earlier ones, which were made without that evidence.
void RuleNondeterministic(v1::Finding finding, const std::string& summary, v1::Check& check);

// Returns the check with the verdict ERROR, and the reason as its summary.
v1::Check AsError(v1::Check check, const absl::Status& reason);

// The verdict of a compile for the launcher. `exit_code` is that of its plain run, and `check` is
// null if that run left nothing to check.
v1::Check::Verdict VerdictOfCompile(int exit_code, const v1::Check* check);

}  // namespace lockstep::engine
