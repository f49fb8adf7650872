#pragma once

// Files that users name and that hold settings, secrets or certificates.

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lockstep {

// Refuses one of over 4 MiB as soon as it has read that much, since a device may never end.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// Refuses what toml++ would misreport, or overflow the stack on. An error starts "PATH:LINE: ".
absl::Status ScreenToml(std::string_view text, std::string_view path);

}  // namespace lockstep
