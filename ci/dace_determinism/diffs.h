#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ci/dace_determinism/comparison.h"
#include "proto/check.pb.h"

namespace lockstep::ci::dace_determinism {

// A unified diff of two versions of the file at a path.
using Differ = std::function<std::string(std::string_view first, std::string_view second,
                                         const std::string& path)>;

// For each name that does not match, writes NAME.txt with the paths that differ, and NAME.diff with
// the check's findings for it and the differences themselves.
absl::Status WriteDiffs(const Comparison& comparison, const v1::Check& check, const Differ& differ,
                        const std::string& folder);

}  // namespace lockstep::ci::dace_determinism
