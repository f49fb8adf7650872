#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// Compares two files, or the files in two folders, down to the parts of packages and binaries.
// `search_path` is a PATH with disassemblers. Arrays may be `ulp` apart.
absl::StatusOr<v1::Comparison> ComparePaths(const std::string& first, const std::string& second,
                                            uint64_t ulp, const std::string& search_path);

}  // namespace lockstep
