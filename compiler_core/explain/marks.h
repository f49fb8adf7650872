#pragma once

#include <array>
#include <span>

#include "compiler_core/explain/lab.h"

namespace lockstep {

// Whether something sets the first runs of the pairs apart from the second: a word, a line or an
// order of lines that the outputs of one side always have and those of the other never.
bool LeavesMark(const Subject& subject, std::span<const std::array<Run, 2>> pairs);

}  // namespace lockstep
