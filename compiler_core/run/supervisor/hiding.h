#pragma once

#include <cstddef>
#include <string>

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Hides those of `plan.hidden` that lie in overlay `index`, by marking them as deleted in the
// layer's `upper` folder before the overlay is mounted. That takes no longer for a large folder
// than for a file, and cannot touch the real ones.
void HideInLayer(const Plan& plan, size_t index, const std::string& upper);

// Makes a folder of an upper layer that stands for the folder `lower`, with its owner, mode and
// times. False if it cannot be made.
bool MirrorFolder(const std::string& upper, const std::string& lower);

}  // namespace lockstep::engine::supervisor
