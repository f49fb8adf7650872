#pragma once

// A check with all its blobs, in one file. docs/hosts.md describes the format.

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/report/blob_source.h"
#include "proto/check.pb.h"

namespace lockstep::client {

absl::StatusOr<std::string> WriteExport(const v1::Check& check, BlobSource blobs);

// What Client::ImportCheck takes.
absl::StatusOr<std::map<std::string, std::string>> ReadExport(std::string_view bytes);

// The same from a file, or for "-" from standard input.
absl::StatusOr<std::map<std::string, std::string>> LoadExport(const std::string& path);

}  // namespace lockstep::client
