#pragma once

// Repeats runs of a stored check under the conditions that they had.

#include <string>
#include <vector>

#include "client/actions/context.h"

namespace lockstep::client {

// Fails if the check has no runs that are worth repeating.
absl::Status ValidateReplay(const v1::Check& check);

struct ReplayOptions {
  // Where the check's tree is on this machine. If given, the runs are repeated here.
  std::string root;
  // Repeat the runs on this machine, even if a server could.
  bool here = false;
  // The names of further variables to send to a server.
  std::vector<std::string> variables;
};

// Repeats the runs with these indexes, and says whether each gave the same as before. If the check
// came from a server that has its tree, that server repeats them. Otherwise this machine does.
absl::StatusOr<engine::Replayed> ReplayRuns(const v1::Check& check, const std::vector<int>& runs,
                                            const ReplayOptions& options,
                                            const ActionContext& context);

// Returns the request for engine::DebugRun: one run, with no time limit and with its real secrets.
absl::StatusOr<v1::CheckRequest> RequestToDebug(const v1::Check& check, int run,
                                                const std::string& root, const Caller& caller);

}  // namespace lockstep::client
