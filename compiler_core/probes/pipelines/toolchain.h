#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/variables.h"

namespace lockstep::engine {

// Finds the tools of the built-in pipelines. An error has the command that installs what is
// missing.
class Toolchain {
 public:
  explicit Toolchain(const Variables& variables) : variables_(variables) {}

  // Returns `name` if it is on PATH. `package` is the conda-forge package that has the program.
  absl::StatusOr<std::string> Program(std::string_view name, std::string_view package) const;
  // Returns the newest of NAME-22, NAME-21 and so on that is on PATH, or else NAME. Older versions
  // cannot compile for recent GPUs.
  absl::StatusOr<std::string> Newest(std::string_view name, std::string_view package) const;
  // The path of the newest ld.lld.
  absl::StatusOr<std::string> Linker() const;
  // A clang, with the flags that find HIP's headers and device libraries.
  absl::StatusOr<std::vector<std::string>> HipCompiler() const;

 private:
  std::string Variable(std::string_view name) const;
  // The folders in which ROCm may be installed, the likeliest first.
  std::vector<std::string> RocmPrefixes() const;

  const Variables& variables_;
};

}  // namespace lockstep::engine
