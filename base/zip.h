#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// Contents by name.
using ZipEntries = std::map<std::string, std::string>;

// Refuses an archive whose entries come to more than `limit` bytes before it unpacks any.
absl::StatusOr<ZipEntries> ReadZip(std::string_view bytes, uint64_t limit);

// Equal entries give equal bytes.
absl::StatusOr<std::string> WriteZip(const ZipEntries& entries);

}  // namespace lockstep
