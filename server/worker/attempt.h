#pragma once

#include <atomic>
#include <string>

#include "proto/endpoint.h"
#include "server/worker/sandbox.h"

namespace lockstep::server {

// Runs a leased task, sends heartbeats and progress, and delivers the result. Once `stopping` is
// set, it gives the task back to the server. Returns how the attempt ended, in words for the log.
std::string Attempt(const Endpoint& server, const Sandbox& sandbox, const v1::Lease& lease,
                    const std::atomic<bool>& stopping);

}  // namespace lockstep::server
