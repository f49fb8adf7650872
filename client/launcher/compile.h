#pragma once

// Gets a compile's result from a service, in rounds. The client sends the files that it guesses the
// compile will read. The service answers with a result, fresh or cached, and with its assumptions:
// every file that the compile read or looked for. The client tests these against its own files. If
// one is false, the client refuses that cache entry, adds the real file and asks again. So the
// client has the last word, and a wrong guess costs only time.

#include <span>
#include <string>

#include "client/launcher/fact_cache.h"
#include "proto/endpoint.h"

namespace lockstep::client {

// Calls the Compile RPC until it has a result whose assumptions hold on this machine. `compiler` is
// the path of the command's program here, or empty if it is not installed. `environment` is what
// the compiler would get here.
absl::StatusOr<v1::CompileResult> RequestCompile(const Endpoint& server, v1::CompileRequest request,
                                                 const std::string& compiler,
                                                 std::span<const std::string> environment,
                                                 const FactCache& facts);

}  // namespace lockstep::client
