#pragma once

// Finds the stage at which two ranks' compiles of one program part.
//
// The traces have the IR after each stage. Where the IR of the two ranks differs only in their own
// numbers (rank_numbers.h), one rank's digest is replaced by the other's. What still differs at the
// end of the traces is then more than the numbers, and its first stage is blamed. A hash may differ
// too, but only if all that came before it is accounted for.
//
// A constant in the code changes the binaries too, so those are excused after one. The index of a
// device excuses no binary. A compiler also folds `x + 0` and `x * 1`. So if a rank's constant is 0
// or 1, a stage that leaves that rank with fewer lines is taken for that. What follows cannot be
// paired word by word, so it stays unjudged unless the final code merely lacks some operations.

#include <array>
#include <optional>

#include "compiler_core/explain/explainer.h"

namespace lockstep::engine::explain {

// `nodes` are two in-process compiles of `run`. The finding is of the kind kRanksDiffer or
// kRankSpecific, and there is none if the results agree. Debug information is not compared.
absl::StatusOr<std::optional<Finding>> CompareRankPair(const Evidence& evidence,
                                                       const RunRecord& run,
                                                       std::array<int, 2> nodes);

}  // namespace lockstep::engine::explain
