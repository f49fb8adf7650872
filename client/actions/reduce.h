#pragma once

// Shrinks the input that shows a finding, and assembles a bug report from the result. The engine
// does the shrinking; these functions choose what it works on.

#include <string>

#include "client/actions/context.h"
#include "client/report/bug_report.h"

namespace lockstep::client {

// Returns the request for shrinking `input` while the finding with this index stays. An empty
// `input` means the finding's unit. `root` is as for RequestHere.
absl::StatusOr<engine::ReduceRequest> RequestToReduce(const v1::Check& check, int finding,
                                                      const std::string& input,
                                                      const std::string& root,
                                                      const Caller& caller);

// Fails if writing the result or the report could destroy the input, or if the two would collide.
// The paths are absolute.
absl::Status ValidateResultPaths(const std::string& input, const std::string& result,
                                 const std::string& report_folder);

// Runs the reducer on this machine. Secrets are masked in everything but the reduced input.
absl::StatusOr<engine::Reduction> ReduceInput(engine::ReduceRequest request,
                                              const ActionContext& context);

// Lays out the report so that its command runs inside the report's folder: the reduced input is at
// the path that the command names, and the folders for the command's outputs exist. The result
// refers to all three arguments.
BugReport BugReportOf(const v1::Check& check, const engine::ReduceRequest& request,
                      const engine::Reduction& reduction);

// Adds fix.patch to the report if its finding has a line or a remedy, and a patch can be verified
// within the budget. Otherwise a note says why not.
void AddPatch(const std::string& root, absl::Duration budget, const ActionContext& context,
              BugReport& report);

}  // namespace lockstep::client
