#pragma once

#include <cstddef>
#include <string>

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Hides the paths of `plan.hidden` that lie in the overlay `plan.mounts[index]`. Before the overlay
// is mounted, each gets a whiteout, which is overlayfs's mark for a deleted file, in the layer
// `upper`. That is as fast for a large folder as for a file, and cannot touch the real files.
void HideInLayer(const Plan& plan, size_t index, const std::string& upper);

// Creates the folder `upper` with the owner, mode and times of the folder `lower`. Returns false if
// it cannot.
bool MirrorFolder(const std::string& upper, const std::string& lower);

}  // namespace lockstep::engine::supervisor
