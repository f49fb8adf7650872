#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/check_options.h"

namespace lockstep {

// Reads `[suite.NAME]` from the lockstep.toml in `directory`, or in the nearest folder above it.
// The request's directory is that file's folder.
absl::StatusOr<CheckOptions> LoadSuite(std::string_view name, std::string_view directory);

// As LoadSuite, given the text of the file at the absolute `path`. Every suite in the file must be
// right, so that a mistake shows when it is made. An error starts with "PATH:LINE: ".
absl::StatusOr<CheckOptions> ParseSuite(std::string_view name, std::string_view text,
                                        const std::string& path);

}  // namespace lockstep
