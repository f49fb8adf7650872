#pragma once

// How much of a build went through the launcher. The records alone cannot show a compile that went
// around it, so the object files in the build folder are held against them.

#include <string>

#include "proto/endpoint.h"

namespace lockstep::client {

// `directory` is absolute, and leads through no link.
absl::StatusOr<v1::Coverage> FetchCoverage(const Endpoint& server, const std::string& directory);

std::string CoverageReport(const v1::Coverage& coverage, const std::string& directory);

// 1 if a compile varies; 3 if none was checked, one is INCOMPLETE or an object is unseen; else 0.
int CoverageExitCode(const v1::Coverage& coverage);

// The files that a compile is likely to write, going by its command line alone. They stand for the
// artifacts of a compile that is not traced.
v1::CompileResult ExpectedOutputs(const v1::CompileRequest& request);

}  // namespace lockstep::client
