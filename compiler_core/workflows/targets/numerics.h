#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "compiler_core/workflows/targets/across.h"

namespace lockstep::engine {

// Compiles for a target again, with a change, and reads its kernels. Empty if it was not tried to
// its end, as when the budget is spent.
using Recompile = std::function<std::optional<v1::Target>(const TargetResult&, const Remedy&)>;

// Findings of the kind NUMERICS_DIFFER. Without `recompile`, no remedy is verified.
std::vector<v1::Finding> FindOtherNumerics(std::span<const TargetResult> results,
                                           const Recompile& recompile);

}  // namespace lockstep::engine
