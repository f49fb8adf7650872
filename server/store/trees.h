#pragma once

// Trees of files that lie in the store.

#include <cstdint>
#include <string>
#include <vector>

#include "proto/files.h"
#include "server/store/store.h"

namespace lockstep::server {

inline constexpr int kMostFiles = 1'000'000;

absl::Status VisitTree(Store& store, const v1::CheckRequest& request,
                       absl::FunctionRef<absl::Status(const FileList&)> visit);

std::vector<std::string> ChunksOf(const FileList& files);

// Refuses a tree that leaves its root, is too large, or has blobs missing.
absl::Status AdmitTree(Store& store, const v1::CheckRequest& request, uint64_t most_bytes);

// The same for a compile, but the blobs that are missing are returned.
absl::StatusOr<std::vector<std::string>> AdmitInputs(Store& store,
                                                     const v1::CompileRequest& request,
                                                     uint64_t most_bytes);

}  // namespace lockstep::server
