#pragma once

// Reads and writes zip archives in memory, and reads static libraries, through libarchive.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace lockstep {

// Contents by name.
using ZipEntries = std::map<std::string, std::string>;

// Unpacks an archive. If its entries declare more than `limit` bytes in all, it is refused before
// any is unpacked.
absl::StatusOr<ZipEntries> ReadZip(std::string_view bytes, uint64_t limit);

// The output is deterministic: equal entries give equal bytes.
absl::StatusOr<std::string> WriteZip(const ZipEntries& entries);

// Calls `visit` with the name and the content of each member of an `ar` archive.
absl::Status ReadStaticLibrary(const std::string& path,
                               absl::FunctionRef<void(const std::string&, std::string_view)> visit);

}  // namespace lockstep
