#pragma once

#include <atomic>
#include <string>

#include "proto/endpoint.h"
#include "server/worker/sandbox.h"

namespace lockstep::server {

// Does a leased task and reports on it. Once `stopping` is set, it gives the task back. Returns how
// it ended, in words.
std::string Attempt(const Endpoint& server, const Sandbox& sandbox, const v1::Lease& lease,
                    const std::atomic<bool>& stopping);

}  // namespace lockstep::server
