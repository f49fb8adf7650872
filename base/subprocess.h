#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/files.h"

namespace lockstep {

// The null-terminated array that exec wants. Points into `strings`.
std::vector<char*> ArgumentPointers(std::span<const std::string> strings);

// Where a shell in `directory` would find `program` on `search_path`. Empty if nowhere.
std::string FindProgram(std::string_view program, std::string_view search_path,
                        std::string_view directory = ".");

enum class SpawnMode : uint8_t {
  // The child leads a new session and starts with default signal handling. Ctrl-C then reaches only
  // Lockstep, which can stop the child and its descendants with kill(-pid).
  kNewSession,
  // The child keeps the caller's terminal, process group, and blocked and ignored signals.
  kSameSession,
};

// Starts the program at the path `command[0]`. `descriptors[N]` becomes the child's descriptor N,
// so the first three are its standard input, output and error. They are duplicated in that order,
// so `descriptors[N]` must not be a number below N that has already been replaced.
absl::StatusOr<pid_t> Spawn(std::span<const std::string> command,
                            std::span<const std::string> environment,
                            const std::vector<int>& descriptors,
                            SpawnMode mode = SpawnMode::kNewSession);

// Waits for the child to end, and returns its wait status.
int Reap(pid_t child);

struct Pipe {
  Pipe();

  UniqueFd reader;
  UniqueFd writer;
};

// Runs a helper program on `input` and returns its standard output. If it fails, the error has its
// standard error. It is killed once `stopped` returns true.
absl::StatusOr<std::string> RunHelper(std::span<const std::string> command,
                                      std::span<const std::string> environment,
                                      std::string_view input, absl::FunctionRef<bool()> stopped);

// Like RunHelper, with no input and no way to stop the program.
absl::StatusOr<std::string> CaptureOutput(std::span<const std::string> command,
                                          std::span<const std::string> environment = {});

}  // namespace lockstep
