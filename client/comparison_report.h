#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep {

// What `lockstep compare` prints. Safe for a terminal.
std::string ComparisonReport(const v1::Comparison& comparison);

}  // namespace lockstep
