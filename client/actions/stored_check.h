#pragma once

// Turns a stored check back into a request, for the actions that run its command again.

#include <string>

#include "client/caller.h"
#include "client/options/check_options.h"
#include "client/transport/client.h"

namespace lockstep::client {

// Returns the check's request with the caller's environment, for the tree at `root`. An empty
// `root` is guessed. If the command came from someone else, or the tree has moved, prints what will
// be run and where.
absl::StatusOr<v1::CheckRequest> RequestHere(const v1::Check& check, const std::string& root,
                                             const Caller& caller);

// A stored check has markers in place of its secrets, and the engine fills them in from the
// request's environment. This adds the secrets that the check's suite sets. It also adds to
// `options.variables` the names of the secrets that may be sent to the server behind `client`,
// which may be null. A server that others use gets only what the user or the suite names.
void SupplySecrets(const v1::Check& check, const Client* client, CheckOptions& options);

// Asks for the same kind of workers and the same number of hosts as the check had, if the request
// goes to the check's own server. Fails if the check found a difference between hosts and there is
// no server, because a single host would make that difference look fixed.
absl::Status KeepPlacement(const v1::Check& check, bool is_remote, v1::CheckRequest& request);

}  // namespace lockstep::client
