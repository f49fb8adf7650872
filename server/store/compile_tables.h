#pragma once

// The cache of compiles, and the record of which were checked.

#include <string_view>
#include <vector>

#include "base/sqlite.h"
#include "proto/service.pb.h"

namespace lockstep::server {

// The request's command or source as one line, with its secrets masked.
std::string ShownCommand(const v1::CompileRequest& request);

// An action is all of a request but its files. Newest first, with `entry` set.
absl::StatusOr<std::vector<v1::CompileResult>> ReadCacheEntries(Database& database,
                                                                std::string_view action);
absl::Status VisitCacheEntries(Database& database,
                               absl::FunctionRef<void(const v1::CompileResult&)> visit);

// The blobs that a client reads.
std::vector<std::string> BlobsOf(const v1::CompileResult& result);

// Call these inside a transaction.
absl::Status AddCacheEntry(Database& database, std::string_view action,
                           const v1::CompileResult& result);
absl::Status NoteCompile(Database& database, std::string_view submitter,
                         const v1::CompileRequest& request, const v1::CompileResult& result);

absl::StatusOr<v1::Coverage> ReadCoverage(Database& database, std::string_view submitter,
                                          const v1::GetCoverageRequest& request);

}  // namespace lockstep::server
