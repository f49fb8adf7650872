#pragma once

#include <vector>

#include "client/transport/client.h"

namespace lockstep::client {

// Returns the latest `limit` checks that match `filter`, oldest first. Fails if there is none.
absl::StatusOr<std::vector<v1::Check>> SuiteHistory(const Client& client,
                                                    const v1::ListChecksRequest& filter, int limit);

}  // namespace lockstep::client
