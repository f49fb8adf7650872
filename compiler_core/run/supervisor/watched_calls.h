#pragma once

// The system calls that change a file or use a socket's address, and the seccomp filter that hands
// them to the supervisor.

#include <linux/filter.h>

#include <cstdint>
#include <span>
#include <vector>

#include "compiler_core/run/supervisor/plan.h"

namespace lockstep::engine::supervisor {

// Describes what a system call does to one of its paths. A rename has two such entries.
struct WatchedCall {
  enum Action : uint8_t {
    kOpen,        // `flags` holds the flags of open.
    kOpenHow,     // `flags` points to them.
    kExamine,     // Only reads.
    kOverwrite,   // Creates or empties a file.
    kCreate,      // Fails if the name is taken.
    kRemove,      // Fails if the name is free.
    kReplace,     // The new name in a rename.
    kChange,      // Size, mode, owner, times or attributes. `flags` may hold AT_SYMLINK_NOFOLLOW.
    kChangeLink,  // The same, but it never follows a last link.
    kSetFlags,    // The ioctl FS_IOC_SETFLAGS.
    kBind,        // `path` is a socket address, and the next argument is its size.
    kConnect,
  };
  static constexpr int8_t kNone = -1;

  int number;
  Action action;
  // Indexes of arguments. `at` is the descriptor from which a relative path starts.
  int8_t at;
  int8_t path;
  int8_t flags = kNone;
};

std::span<const WatchedCall> WatchedCalls();

// Builds the BPF program. With Plan::kWatchUncontrolled, only the calls of programs that the
// preloaded library cannot control are stopped. The filter recognises them by the address of the
// calling instruction: Go programs and most static ones lie below 4 GiB, and shared libraries such
// as libc above. If the plan has a mirror, the reads of those programs are watched too. Binds are
// rare, so those of every program are watched.
std::vector<sock_filter> MakeCallFilter(const Plan& plan);

}  // namespace lockstep::engine::supervisor
