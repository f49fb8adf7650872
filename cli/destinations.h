#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"

namespace lockstep::cli {

inline constexpr Flag kJsonFlag = {"json", "FILE", "Write JSON too; - is standard output"};

// The files that one command writes its reports to.
class Destinations {
 public:
  Destinations(const Arguments& arguments, const Context& context)
      : arguments_(arguments), context_(context) {}

  // Refuses a path that cannot be written, was added before, or is the database. An empty path
  // means no report, and is fine.
  absl::Status Add(std::string_view path);

  // Whether a report goes to standard output. If so, nothing else may be written there.
  bool takes_standard_output() const;

  // `path` must have been added, and not be empty.
  absl::Status Write(std::string_view path, std::string_view content) const;

 private:
  // "-" or an absolute path.
  std::string Resolve(std::string_view path) const;

  const Arguments& arguments_;
  const Context& context_;
  std::vector<std::string> paths_;
};

}  // namespace lockstep::cli
