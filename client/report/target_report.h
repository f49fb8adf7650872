#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep::client {

// Each target's verdict, where the targets fork, and a table of each kernel. Safe for a terminal.
std::string TargetReport(const v1::Check& check);

}  // namespace lockstep::client
