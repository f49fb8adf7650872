#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// The null-terminated array that exec wants. Points into `strings`.
std::vector<char*> ArgumentPointers(std::span<const std::string> strings);

// Where a shell in `directory` would find `program` on `search_path`. Empty if nowhere.
std::string FindProgram(std::string_view program, std::string_view search_path,
                        std::string_view directory = ".");

// Runs a helper program to its end and returns its standard output. An error if it fails.
// `command[0]` is a path. Standard input and standard error are /dev/null.
absl::StatusOr<std::string> CaptureOutput(std::span<const std::string> command,
                                          std::span<const std::string> environment = {});

}  // namespace lockstep
