#pragma once

// Experiments with values that no check gives to its own runs, because they are slow or unlike any
// real machine. They name causes that the ordinary walk (causes.h) cannot reach, or tell apart
// those that it takes for one.

#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/explain/cause/causes.h"

namespace lockstep::engine::explain {

bool HasThreads(const RunRecord& run);

// `unsteady` has two runs under identical conditions whose outcomes differ. Some things are not
// held still even then: the clocks' readings, threads once their budget is spent, and the inode
// numbers of new files. This holds each of them fully. If that alone makes the outcome steady, it
// is the cause, and the cause's first run has the conditions that hold it. Otherwise the result is
// `unsteady`.
absl::StatusOr<std::vector<Cause>> RefineUnsteady(Lab& lab, const WatchedJob& watched,
                                                  const Cause& unsteady);

// For the causes that a walk from `base` has found: sets the kind of address of the heap's
// dimension, and looks for an uninitialised stack in the program `raw_writer`, unless that is
// empty.
absl::StatusOr<std::vector<Cause>> Refine(Lab& lab, const WatchedJob& watched,
                                          const Conditions& base, std::string_view raw_writer,
                                          std::vector<Cause> causes);

// For the cause `memory`: a clause that says which bytes of an output hold the pattern, and whether
// it is the heap's or the stack's. Empty if the pattern did not reach an output as it was.
std::string DescribeUninitialisedBytes(const WatchedJob& watched, const Cause& cause);

}  // namespace lockstep::engine::explain
