#pragma once

#include "bazel/precompiled/libraries.h"
#include "proto/check.pb.h"
