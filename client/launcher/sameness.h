#pragma once

// Checks that a compile that was done earlier or elsewhere saw what the compiler would see on this
// machine. CompileInputs checks the project's files, and these functions check the variables and
// the toolchain. Each returns the first difference as a clause that can follow "since", or "".

#include <span>
#include <string>

#include "client/launcher/fact_cache.h"
#include "proto/compile.pb.h"

namespace lockstep::client {

// `environment` is what the compiler would get here, as NAME=VALUE.
std::string WhyVariablesDiffer(const v1::CompileRequest& request, const v1::CompileResult& result,
                               std::span<const std::string> environment);

// Compares the programs, libraries and system headers that a worker used with this machine's, and
// what its searches of PATH found with what they would find on `search_path`.
std::string WhyToolchainDiffers(const v1::CompileRequest& request, const v1::CompileResult& result,
                                const std::string& search_path, const FactCache& facts);

}  // namespace lockstep::client
