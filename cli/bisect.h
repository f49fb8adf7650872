#pragma once

#include "cli/checking.h"

namespace lockstep::cli {

inline constexpr Flag kBisectFlag = {
    "bisect", "ID",
    "For 'git bisect run': exit 1 if check ID's finding is there, 0 if not, 125 to skip"};

// `git bisect run` aborts on an exit code of 128 or more, and reads any lower one as an answer.
inline constexpr int kAbortBisection = 128;

// Runs one step of a bisection (see client/actions/bisect.h), and returns the exit code for git.
// `given` is the command, source or suite on the command line, if there is one, or the error from
// loading it. Without it, the earlier check's command is run.
int Bisect(const std::optional<absl::StatusOr<client::CheckOptions>>& given,
           const Arguments& arguments, const Context& context);

}  // namespace lockstep::cli
