#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/options/check_options.h"

namespace lockstep::client {

// `[ci]`, as docs/ci.md describes it.
struct CiSettings {
  std::set<std::string> dialects;
  // For a command that names none. All, unless the file says otherwise.
  std::vector<std::string> default_suites;
  std::set<std::string> variables;
  bool fail_on_known = false;
  bool follow_pushes = true;
  // The reason for each finding's id.
  std::map<std::string, std::string> accepted;
};

// A lockstep.toml. Each request's directory is that file's folder.
struct Project {
  std::map<std::string, CheckOptions> suites;
  CiSettings ci;
};

// `path` is absolute. All of the file must be right, so that a mistake shows when it is made. An
// error starts with "PATH:LINE: ".
absl::StatusOr<Project> ParseProject(std::string_view text, const std::string& path);

// The lockstep.toml in `directory`, or in the nearest folder above it. Empty if there is none.
absl::StatusOr<std::string> FindProjectFile(std::string_view directory);

// One suite of the file at `path`, and of the nearest file.
absl::StatusOr<CheckOptions> ParseSuite(std::string_view name, std::string_view text,
                                        const std::string& path);
absl::StatusOr<CheckOptions> LoadSuite(std::string_view name, std::string_view directory);

}  // namespace lockstep::client
