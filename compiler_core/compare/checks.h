#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

using BlobReader = absl::FunctionRef<absl::StatusOr<std::string>(const std::string& id)>;

// Compares two stored checks of the same work. Arrays may be `ulp` apart.
absl::StatusOr<v1::Comparison> CompareChecks(const v1::Check& first, const v1::Check& second,
                                             uint64_t ulp, BlobReader blobs);

}  // namespace lockstep
