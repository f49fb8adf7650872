#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep::client {

// What `lockstep compare` prints. Safe for a terminal.
// With `is_incomplete`, a gap in one of the checks could hide a difference.
std::string ComparisonReport(const v1::Comparison& comparison, bool is_incomplete = false);

}  // namespace lockstep::client
