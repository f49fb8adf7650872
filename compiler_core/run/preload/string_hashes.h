#pragma once

namespace lockstep::engine::preload {

// Call it before main. `hash_seed` is the process's PYTHONHASHSEED, or null.
void OrderStringHashes(const char* hash_seed);

}  // namespace lockstep::engine::preload
