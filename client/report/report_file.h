#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace lockstep::client {

// Whether `path` is "-" or another name for standard output.
bool IsStandardOutput(std::string_view path);

// Checks, before any work is done, that PublishReport could write `path`. Leaves nothing there.
absl::Status ValidateReportFile(const std::string& path);

// Writes a regular file whole or not at all, through any symbolic link and keeping its mode. A
// failed write leaves no file, not even an older one. A pipe, a device or an inherited descriptor
// is written directly.
absl::Status PublishReport(const std::string& path, std::string_view content);

}  // namespace lockstep::client
