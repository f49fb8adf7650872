#pragma once

// The tables behind the launcher. `cache_entries` holds the results that can be served again.
// `compiles` and `compile_products` record which compiles were checked and what they wrote, for the
// coverage report.

#include <string_view>
#include <vector>

#include "base/sqlite.h"
#include "proto/service.pb.h"

namespace lockstep::server {

// The request's command or source as one line, with its secrets masked.
std::string ShownCommand(const v1::CompileRequest& request);

// Returns the entries with this cache key (see server/cache/compiles.h), newest first and with
// `entry` set.
absl::StatusOr<std::vector<v1::CompileResult>> ReadCacheEntries(Database& database,
                                                                std::string_view action);
absl::Status VisitCacheEntries(Database& database,
                               absl::FunctionRef<void(const v1::CompileResult&)> visit);

// The ids of the blobs that a client needs to replay the result: its artifacts and its two streams.
std::vector<std::string> BlobsOf(const v1::CompileResult& result);

// Call these inside a transaction.
absl::Status AddCacheEntry(Database& database, std::string_view action,
                           const v1::CompileResult& result);
absl::Status NoteCompile(Database& database, std::string_view submitter,
                         const v1::CompileRequest& request, const v1::CompileResult& result);

absl::StatusOr<v1::Coverage> ReadCoverage(Database& database, std::string_view submitter,
                                          const v1::GetCoverageRequest& request);

}  // namespace lockstep::server
