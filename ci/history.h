#pragma once

#include <span>
#include <string>

#include "proto/check.pb.h"

namespace lockstep::ci {

// A row for each of a suite's checks, which come oldest first, and under it the findings that came
// and went.
std::string HistoryReport(std::span<const v1::Check> checks);

}  // namespace lockstep::ci
