#pragma once

// Checks that travel between CI jobs.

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

// The one of `candidates` that did the same work as `head`.
std::optional<v1::Check> BaselineFor(const v1::Check& head,
                                     const std::vector<v1::Check>& candidates);

// Those of `checks` that are of the commit and the variant's suite, each with its base from there
// or from `baselines`. A target or shard that none has is an error, since a job that died
// must not pass.
absl::StatusOr<std::vector<CheckPair>> PairUp(const std::vector<v1::Check>& checks,
                                              std::vector<v1::Check> baselines,
                                              const Variant& variant, const v1::CheckRequest& suite,
                                              const std::string& commit,
                                              const std::string& merge_base);

}  // namespace lockstep::ci
