#pragma once

// Finds kernels that use different floating-point modes on different targets, such as fused
// multiply-add on one alone. The modes are read from the kernels' machine code (binary/kernels.h).
// The remedy turns the mode off for the less exact target, and is verified by compiling again.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "compiler_core/workflows/targets/across.h"

namespace lockstep::engine {

// Compiles for a target again, with a change, and reads its kernels. Returns nothing if the run
// could not be completed, as when the budget is spent.
using Recompile = std::function<std::optional<v1::Target>(const TargetResult&, const Remedy&)>;

// Findings of the kind NUMERICS_DIFFER. Without `recompile`, no remedy is verified.
std::vector<v1::Finding> FindOtherNumerics(std::span<const TargetResult> results,
                                           const Recompile& recompile);

}  // namespace lockstep::engine
