#pragma once

#include "proto/work.pb.h"
#include "server/worker/sandbox.h"

namespace lockstep::server {

// What a worker advertises of its machine.
v1::Worker DescribeMachine(const Sandbox& sandbox);

}  // namespace lockstep::server
