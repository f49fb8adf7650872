#pragma once

// Where and how a compile can run without giving other than a plain one would.

#include <span>
#include <string>
#include <vector>

#include "proto/compile.pb.h"

namespace lockstep::client {

// The command without ccache or sccache in front of it or under its compiler's name, which would
// answer in the compiler's place.
std::vector<std::string> WithoutCache(std::span<const std::string> command,
                                      const std::string& search_path, const std::string& directory);

// Why the command line alone shows that it has to run just once, as it is. Empty if it does not.
std::string WhyNotRepeatable(const v1::CompileRequest& request);

// Whether it depends on this machine's processor, or on variables that choose this machine's
// programs.
bool BelongsHere(const v1::CompileRequest& request, std::span<const std::string> environment);

// Has a worker use the same compiler as this machine, where that has one at `compiler`.
void PinCompiler(const std::string& compiler, const std::string& search_path,
                 v1::CompileRequest& request);

// Whether the command is among `percent` of all commands. It always gets the same answer.
bool IsInSample(const v1::CompileRequest& request, double percent);

}  // namespace lockstep::client
