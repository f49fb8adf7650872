#pragma once

// Each creates one of the services of proto/service.proto, for the listener that `gate` guards.

#include <memory>

#include "server/rpc/gate.h"

namespace lockstep::server {

std::unique_ptr<grpc::Service> NewCheckService(Hub& hub, Gate gate);
std::unique_ptr<grpc::Service> NewWorkerService(Hub& hub, Gate gate);
std::unique_ptr<grpc::Service> NewAdminService(Hub& hub, Gate gate);

}  // namespace lockstep::server
