#pragma once

// Ranks outputs, so that a check spends its experiments on what the build is for, and reports that
// first. The rank only decides the order: every output is compared, whatever its rank.

#include <cstdint>
#include <string_view>

#include "compiler_core/judge/outputs.h"
#include "compiler_core/model/finding.h"

namespace lockstep::engine::explain {

// Judges by the name alone.
Importance ImportanceOf(std::string_view name);

// Also looks at who wrote the output in `trace`, at its permissions and at its first bytes.
Importance ImportanceOf(std::string_view name, const Output& output, const RunTrace& trace);

}  // namespace lockstep::engine::explain
