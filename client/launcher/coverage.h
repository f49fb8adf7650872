#pragma once

// Measures how much of a build went through the launcher. The service's records cannot show a
// compile that bypassed the launcher, so the object files in the build folder are compared with the
// records. An object that no recorded compile made is "unseen".

#include <string>

#include "proto/endpoint.h"

namespace lockstep::client {

// `directory` is an absolute path without symbolic links.
absl::StatusOr<v1::Coverage> FetchCoverage(const Endpoint& server, const std::string& directory);

std::string CoverageReport(const v1::Coverage& coverage, const std::string& directory);

// 1 if a compile varies; 3 if none was checked, one is INCOMPLETE or an object is unseen; else 0.
int CoverageExitCode(const v1::Coverage& coverage);

// The files that a compile is likely to write, going by its command line alone. They stand for the
// artifacts of a compile that is not traced.
v1::CompileResult ExpectedOutputs(const v1::CompileRequest& request);

}  // namespace lockstep::client
