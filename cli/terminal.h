#pragma once

// Colours and the pager.

#include "cli/command.h"

namespace lockstep::cli {

// Adds --color, and --no-pager if the command's output is paged.
void AddTerminalFlags(Command& command);

// Runs the command with colours and the pager, as those flags and the environment ask.
absl::StatusOr<int> RunOnTerminal(const Command& command, const Arguments& arguments,
                                  Context context);

}  // namespace lockstep::cli
