#pragma once

#include "cli/checking.h"

namespace lockstep::cli {

inline constexpr Flag kBisectFlag = {
    "bisect", "ID",
    "For 'git bisect run': exit 1 with that check's finding, 0 without, 125 to skip"};

// git takes any lower exit code for an answer.
inline constexpr int kAbortBisection = 128;

// `given` is what the command line names to check, if it does. Otherwise it is what that check ran.
int Bisect(const std::optional<absl::StatusOr<client::CheckOptions>>& given,
           const Arguments& arguments, const Context& context);

}  // namespace lockstep::cli
