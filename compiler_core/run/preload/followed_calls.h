#pragma once

// What the follower (follower.h) does at the system calls of a program that bypasses libc. The
// kernel carries each call out as it was made, but for a converted deadline or another path. The
// follower then logs what the call did to files and sockets, and overwrites the answer where a hook
// would have given another.

#include <array>
#include <cstdint>
#include <ctime>

namespace lockstep::engine::preload {

struct FollowedCall {
  int thread;
  int64_t number;
  std::array<uint64_t, 6> arguments;
  // The call creates a file.
  bool is_new;
  // The deadline or the length of a wait, as the program gave it.
  timespec deadline;
  // The index of an argument that points to a substitute for the length of the call, or zero.
  int substituted;
  // The follower's descriptor for the run's version of a file that is being opened, or zero.
  int machine_file;
};

void BeforeCall(FollowedCall& call);
void AfterCall(const FollowedCall& call, int64_t result);

}  // namespace lockstep::engine::preload
