#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep::ci {

// JUnit XML with a test case for the verdict, which fails whenever the exit code is not 0, and one
// for each of the first 1,000 findings.
std::string JunitReport(const v1::Check& check);

}  // namespace lockstep::ci
