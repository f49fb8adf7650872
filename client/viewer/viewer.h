#pragma once

#include "client/viewer/page.h"

namespace lockstep::client {

// Takes over the terminal until the user quits. It starts in check `id`, unless that is zero.
void RunViewer(const ViewSource& source, int64_t id);

}  // namespace lockstep::client
