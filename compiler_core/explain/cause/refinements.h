#pragma once

// Experiments with values that no check gives to its own runs, because they are slow or unlike any
// real machine. They name causes that the ordinary walk (causes.h) cannot reach, or tell apart
// those that it takes for one.

#include <optional>
#include <vector>

#include "compiler_core/explain/cause/causes.h"

namespace lockstep::engine::explain {

// For a job whose outcome differs under `unsteady` from one run to the next. Some things are not
// held still even then: the clocks' readings, threads once their budget is spent, and the inode
// numbers of new files. This holds each of them fully. If that alone makes the outcome steady, it
// is the cause, and the cause's first run has the conditions that hold it.
absl::StatusOr<std::optional<Cause>> FindUnheldCause(Lab& lab, const WatchedJob& watched,
                                                     const Conditions& unsteady, bool has_threads);

// Sets `cause.address` of a cause that is the heap's dimension.
absl::Status FindKindOfAddress(Lab& lab, const WatchedJob& watched, Cause& cause);

// What is left on the stack is mostly addresses, so an uninitialised variable seems to follow
// those, or whatever else lay there. This scrubs the stack of `program` (run/preload/stack.h). If
// the outcome then follows the pattern, that becomes a cause, and the others have to show again.
absl::Status LookForUninitialisedStack(Lab& lab, const WatchedJob& watched, const Conditions& base,
                                       std::string_view program, std::vector<Cause>& causes);

// For the cause `memory`: a clause that says which bytes of an output hold the pattern, and whether
// it is the heap's or the stack's. Empty if the pattern did not reach an output as it was.
std::string DescribeUninitialisedBytes(const WatchedJob& watched, const Cause& cause);

}  // namespace lockstep::engine::explain
