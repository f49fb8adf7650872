#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "cli/command.h"

namespace lockstep::cli {

// `words` is what follows the command's name.
absl::StatusOr<Arguments> ParseArguments(const Command& command,
                                         std::span<const std::string> words);

std::string HelpText(const Command& command);

}  // namespace lockstep::cli
