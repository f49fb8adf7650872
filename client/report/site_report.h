#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep::client {

// The rows that show the code at fault: lines of Python, or a loop in native code.
std::string SiteRows(const v1::Finding& finding);

}  // namespace lockstep::client
