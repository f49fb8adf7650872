#pragma once

// Decides whether an edit of the tree has fixed a stored check's findings. A new check first
// repeats the runs that showed each finding (its witnesses), since those conditions are known to
// expose it, and then makes runs with fresh seeds.

#include <optional>
#include <string>
#include <vector>

#include "client/actions/context.h"
#include "client/options/check_options.h"
#include "findings/presence.h"

namespace lockstep::client {

// Returns the options for the new check. `flags` adds allowed gaps and variables to send, and
// `command`, if given, replaces the check's command. `root` is as for RequestHere.
absl::StatusOr<CheckOptions> OptionsToVerify(const v1::Check& check, const CheckOptions& flags,
                                             const std::optional<std::vector<std::string>>& command,
                                             const std::string& root, const Caller& caller);

struct Verification {
  // The new check.
  v1::Check again;
  // For each finding of the earlier check, whether the new check has it.
  std::vector<findings::Presence> presences;
  bool is_fixed = false;
};

// Runs the new check. Given the index of a `finding`, "fixed" means that this finding is gone,
// whatever else remains. Without one, it means that the first finding is gone and the new check is
// DETERMINISTIC. `check` must have a finding.
absl::StatusOr<Verification> VerifyFix(const v1::Check& check, std::optional<int> finding,
                                       CheckOptions options, const ActionContext& context);

}  // namespace lockstep::client
