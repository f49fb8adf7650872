#pragma once

#include <string_view>

#include "client/caller.h"
#include "proto/endpoint.h"

namespace lockstep::client {

// Prepares calls to the server at "unix:PATH" or "HOST:PORT". Nothing is sent yet.
//
// The token is the caller's LOCKSTEP_TOKEN, or else the content of LOCKSTEP_TOKEN_FILE. LOCKSTEP_CA
// names the certificate authority that signed the server's certificate; the default is the
// system's list. A TCP connection uses TLS, unless it goes to a loopback address and LOCKSTEP_CA is
// not set. A Unix socket that belongs to another user, other than root, is refused.
absl::StatusOr<Endpoint> Dial(std::string_view address, const Caller& caller);

}  // namespace lockstep::client
