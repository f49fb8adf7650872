#pragma once

// Reads the user's standard input for a check, which gives a copy of it to every run.
//
// Most commands never read their standard input, and whatever lies there is then someone else's:
// the rest of the list that a `while read` loop works through, or a pipe that nobody will ever
// close. So the client first only peeks, which neither waits nor consumes. Where that cannot give
// the whole input, the client withholds it, and reads it only once a run has asked for it.

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace lockstep::client {

// Returns all that is left to read from `fd`, without consuming it. Returns "" for a terminal and
// for /dev/null. Returns nullopt if there are over `most` bytes, or if more may still come.
std::optional<std::string> PeekInput(int fd, size_t most);

// Reads `fd` to its end. Fails if there are over `most` bytes, or if the end does not come within
// `patience`.
absl::StatusOr<std::string> ReadInput(int fd, size_t most, absl::Duration patience,
                                      const std::atomic<bool>& interrupted);

}  // namespace lockstep::client
