#pragma once

// One step of `git bisect run lockstep check --bisect ID`. The sought check is an earlier one that
// has a finding. Each commit is checked with the seed, dimensions, targets and number of runs of
// the sought check, so that it meets the conditions that showed the finding. The commit is bad if
// it has that same finding and good if it does not, whatever else it has. It is skipped if there is
// no way to tell.

#include <optional>
#include <string>

#include "client/actions/context.h"
#include "client/options/check_options.h"

namespace lockstep::client {

// Returns the check with this id, or for zero the last check. Each step of a bisection becomes the
// last check itself, so a last check that repeats another stands for the check that it repeats.
absl::StatusOr<v1::Check> SoughtCheck(const Client& client, int64_t id);

// Returns the options for checking this commit. `given` is the command, source or suite on the
// command line. Without it, the sought check's own command is run, in the tree that RequestHere
// finds for `root`.
absl::StatusOr<CheckOptions> BisectionOptions(const v1::Check& sought,
                                              const std::optional<CheckOptions>& given,
                                              const std::string& root, const Caller& caller);

// Returns a reason to skip this commit without running anything, such as that the script to run
// does not exist yet, or "" if there is none. An error aborts the whole bisection.
absl::StatusOr<std::string> WhyCommitCannotBeChecked(const v1::CheckRequest& request,
                                                     const ActionContext& context);

// Whether `check`, which ran in `directory`, has the sought check's finding with this index. An
// error is the reason to skip this commit.
absl::StatusOr<bool> CommitHasFinding(const v1::Check& sought, int finding, const v1::Check& check,
                                      const std::string& directory);

}  // namespace lockstep::client
