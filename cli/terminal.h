#pragma once

// Colours and the pager.

#include "cli/command.h"

namespace lockstep::cli {

void AddTerminalFlags(Command& command);

// Runs the command as those flags and the environment ask.
absl::StatusOr<int> RunOnTerminal(const Command& command, const Arguments& arguments,
                                  Context context);

}  // namespace lockstep::cli
