#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ci/forge/forge.h"

namespace lockstep {

struct GitSource {
  GitAccess access;
  // The base branch's .gitmodules. Only the submodules that it names are fetched with the token.
  std::string trusted_modules;
};

// Puts a commit's files, with its submodules', into the new `folder`. Nothing of the commit is run,
// and the token is stored nowhere.
absl::Status FetchCommit(const GitSource& source, const std::string& commit,
                         const std::string& folder, const std::vector<std::string>& environment,
                         const std::atomic<bool>& stopped);

}  // namespace lockstep
