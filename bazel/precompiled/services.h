#pragma once

#include "bazel/precompiled/messages.h"
#include "proto/service.grpc.pb.h"
