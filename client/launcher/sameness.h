#pragma once

// Whether a compile that was done earlier or elsewhere met what the compiler would meet here.
// CompileInputs answers that for the project's files. These functions answer it for the variables
// and for the toolchain. Each returns the first difference as a clause, or nothing.

#include <span>
#include <string>

#include "client/launcher/marks.h"
#include "proto/compile.pb.h"

namespace lockstep::client {

// `environment` is what the compiler would get here, as NAME=VALUE.
std::string WhyVariablesDiffer(const v1::CompileRequest& request, const v1::CompileResult& result,
                               std::span<const std::string> environment);

// Compares the programs, libraries and system headers that a worker used with this machine's, and
// what its searches of PATH found with what they would find on `search_path`.
std::string WhyToolchainDiffers(const v1::CompileRequest& request, const v1::CompileResult& result,
                                const std::string& search_path, const Marks& marks);

}  // namespace lockstep::client
