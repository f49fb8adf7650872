#pragma once

// Leaves the receipts (client/receipt/receipt.h) with which a repeated compile skips the launcher.

#include <string>

#include "absl/status/status.h"
#include "client/launcher/fact_cache.h"
#include "proto/compile.pb.h"
#include "proto/endpoint.h"

namespace lockstep::client {

// Call this before a compile is recorded, since a receipt stands for the last record of its output.
void WithdrawReceipts(const std::string& database, const v1::CompileRequest& request);

// `result` has just been replayed for this process's own command line. It gets a receipt if it is
// in the local cache, prints nothing, and only writes a few small files. `message` is for standard
// error.
absl::Status LeaveReceipt(const std::string& database, const Endpoint& service,
                          const v1::CompileRequest& request, const v1::CompileResult& result,
                          const std::string& search_path, const FactCache& known,
                          std::string message);

}  // namespace lockstep::client
