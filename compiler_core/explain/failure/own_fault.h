#pragma once

#include <memory>
#include <span>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

// Makes sure that a command's failure is not Lockstep's fault. Returns null if one of `runs`
// succeeded under seeded conditions, or if the command fails without Lockstep's hooks too.
// Otherwise a bug may strike under most conditions but not all, so further ones are tried, and a
// run that succeeds is returned. If none does, the result is an error that names the dimension to
// leave alone.
absl::StatusOr<Run> RuleOutOwnFault(Lab& lab, const std::shared_ptr<const Job>& job,
                                    std::span<const Run> runs);

}  // namespace lockstep::engine::explain
