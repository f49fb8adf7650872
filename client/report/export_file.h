#pragma once

// A check with all its blobs, in one zip archive. docs/hosts.md describes the format:
//
//   format        the line "lockstep check 1"
//   check.binpb   the serialised Check
//   blobs/ID      the content of each blob

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/report/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep::client {

absl::StatusOr<std::string> WriteExport(const v1::Check& check, BlobSource blobs);

// Returns the serialised check under "", and each blob under its id, as Client::ImportCheck takes
// them.
absl::StatusOr<std::map<std::string, std::string>> ReadExport(std::string_view bytes);

// Like ReadExport, but from a file. "-" is standard input.
absl::StatusOr<std::map<std::string, std::string>> LoadExport(const std::string& path);

}  // namespace lockstep::client
