#pragma once

// Passes checks between CI jobs as exported files, so that one job can answer for the targets or
// shards that others checked.

#include <string>
#include <vector>

#include "ci/comment_command.h"
#include "ci/judgement.h"
#include "client/transport/client.h"

namespace lockstep::ci {

// Each path is an export, or a folder of them.
absl::StatusOr<std::vector<v1::Check>> LoadChecks(const std::vector<std::string>& paths);

absl::Status SaveChecks(const CheckPair& pair, const Variant& variant, const client::Client& client,
                        const std::string& folder);

// Returns the candidate with the same suite, targets, variables and shard as `head`.
std::optional<v1::Check> BaselineFor(const v1::Check& head,
                                     const std::vector<v1::Check>& candidates);

// Selects the checks of this commit and the variant's suite, and pairs each with its base from
// `checks` or `baselines`. It is an error if a target or shard has no check, since a job that died
// must not count as a pass.
absl::StatusOr<std::vector<CheckPair>> PairUp(const std::vector<v1::Check>& checks,
                                              std::vector<v1::Check> baselines,
                                              const Variant& variant, const v1::CheckRequest& suite,
                                              const std::string& commit,
                                              const std::string& merge_base);

}  // namespace lockstep::ci
