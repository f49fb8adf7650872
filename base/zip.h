#pragma once

// Reads and writes zip archives in memory, through libarchive.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// Contents by name.
using ZipEntries = std::map<std::string, std::string>;

// Unpacks an archive. If its entries declare more than `limit` bytes in all, it is refused before
// any is unpacked.
absl::StatusOr<ZipEntries> ReadZip(std::string_view bytes, uint64_t limit);

// The output is deterministic: equal entries give equal bytes.
absl::StatusOr<std::string> WriteZip(const ZipEntries& entries);

}  // namespace lockstep
