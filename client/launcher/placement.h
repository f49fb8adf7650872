#pragma once

// Decides where and how a compile can run without changing its result.

#include <span>
#include <string>
#include <vector>

#include "proto/compile.pb.h"

namespace lockstep::client {

// Returns the command with ccache or sccache removed, whether it stands in front of the compiler or
// is a link with the compiler's name. Such a cache would answer in the compiler's place.
std::vector<std::string> WithoutCompilerCache(std::span<const std::string> command,
                                              const std::string& search_path,
                                              const std::string& directory);

// If `program` is a compiler cache with a setting that changes what the compiler writes, says
// which. The cache then cannot be left out. Otherwise returns "".
std::string WhyCacheIsNeeded(const std::string& program, std::span<const std::string> environment);

// Returns why the command must run exactly once and unchanged, going by its command line alone: for
// example, it names a device. Returns "" if the command line shows no such reason.
std::string WhyNotRepeatable(const v1::CompileRequest& request);

// Whether the compile depends on this machine's processor, as with -march=native, or on variables
// that select programs on this machine.
bool MustRunLocally(const v1::CompileRequest& request, std::span<const std::string> environment);

// Adds the fingerprints of `compiler` and of the host compilers that it starts, so that a worker
// must use the same ones. Does nothing if `compiler` is empty, or is the user's own script and will
// be uploaded.
void PinCompiler(const std::string& compiler, const std::string& search_path,
                 v1::CompileRequest& request);

// Whether the command is in a sample of `percent` of all commands. The choice is a hash of the
// command and its directory, so the same command always gets the same answer.
bool IsInSample(const v1::CompileRequest& request, double percent);

}  // namespace lockstep::client
