#pragma once

// The services as proto/service.proto describes them, for one kind of listener each.

#include <memory>

#include "server/rpc/gate.h"

namespace lockstep::server {

std::unique_ptr<grpc::Service> NewCheckService(Hub& hub, Gate gate);
std::unique_ptr<grpc::Service> NewWorkerService(Hub& hub, Gate gate);
std::unique_ptr<grpc::Service> NewAdminService(Hub& hub, Gate gate);

}  // namespace lockstep::server
