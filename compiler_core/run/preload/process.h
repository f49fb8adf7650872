#pragma once

#include <cstdint>

namespace lockstep::engine::preload {

// Tells this process from the others in a way that is the same in every run.
struct ProcessKey {
  uint64_t hash = 0;
  // How many processes ran the same command earlier.
  uint32_t occurrence = 0;
};

const ProcessKey& ThisProcess();

}  // namespace lockstep::engine::preload
