#pragma once

#include <sys/types.h>

#include <array>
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

// Starts a program in a session of its own, so that Ctrl-C reaches Lockstep alone. `streams` become
// its standard input, output and error. `command[0]` is a path.
absl::StatusOr<pid_t> Spawn(std::span<const std::string> command,
                            std::span<const std::string> environment, std::array<int, 3> streams);

// Returns the wait status.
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

// The same with no input, to its end.
absl::StatusOr<std::string> CaptureOutput(std::span<const std::string> command,
                                          std::span<const std::string> environment = {});

}  // namespace lockstep
