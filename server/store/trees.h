#pragma once

// Validates and reads uploaded trees. A tree is a list of `File` messages that is stored in blobs,
// and each file's content is stored in further blobs.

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

// Like AdmitTree, for the inputs of a compile. Missing blobs are no error: their ids are returned.
absl::StatusOr<std::vector<std::string>> AdmitInputs(Store& store,
                                                     const v1::CompileRequest& request,
                                                     uint64_t most_bytes);

}  // namespace lockstep::server
