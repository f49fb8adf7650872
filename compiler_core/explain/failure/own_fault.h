#pragma once

#include <memory>
#include <span>

#include "compiler_core/explain/lab/lab.h"

namespace lockstep::engine::explain {

// If no run under Lockstep's conditions succeeds, one without them has to fail too, or else this is
// an error. A bug may also strike under most conditions: then the result is a further run that
// succeeded. Otherwise it is null.
absl::StatusOr<Run> RuleOutOwnFault(Lab& lab, const std::shared_ptr<const Job>& job,
                                    std::span<const Run> runs);

}  // namespace lockstep::engine::explain
