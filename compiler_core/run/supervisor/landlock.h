#pragma once

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// If the plan asks for Landlock, has the kernel refuse this thread and its future children every
// write, creation, rename and deletion outside the plan's writable paths. Devices, /proc and /sys
// stay usable. Fails if the kernel has no Landlock (Linux 5.13).
//
// Landlock does not cover modes, owners, times and extended attributes, nor truncation before Linux
// 6.2. call_watch.h and the preloaded library refuse those.
void ApplyLandlock(const Plan& plan);

}  // namespace lockstep::engine::supervisor
