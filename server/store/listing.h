#pragma once

#include "proto/service.pb.h"
#include "server/store/store.h"

namespace lockstep::server {

// One page of ListChecks.
absl::StatusOr<v1::ListChecksResponse> ListChecks(Store& store,
                                                  const v1::ListChecksRequest& request);

}  // namespace lockstep::server
