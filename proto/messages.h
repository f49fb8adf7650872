#pragma once

// What the messages mean, for both sides of the service.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/check.pb.h"

namespace lockstep {

// The most that an exported check may hold, with its blobs.
inline constexpr uint64_t kLargestExport = uint64_t{2} << 30;

// Refuses one whose columns do not fit each other. `id` is the blob's, for the error.
absl::StatusOr<v1::Trace> ParseTrace(std::string_view bytes, std::string_view id);

// The ids of all blobs that the check names.
std::set<std::string> BlobsOf(const v1::Check& check);

}  // namespace lockstep
