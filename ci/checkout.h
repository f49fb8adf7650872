#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/files.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

struct GitSource {
  GitAccess access;
  // The base branch's .gitmodules. Only the submodules that it names are fetched with the token.
  std::string trusted_modules;
};

// A temporary folder under TMPDIR for one checkout. The destructor removes it.
class CheckoutFolder {
 public:
  // Also removes the folders that killed processes left behind.
  static absl::StatusOr<std::unique_ptr<CheckoutFolder>> Create();
  ~CheckoutFolder() { RemoveTree(top_); }

  // The path to pass to FetchCommit, which creates it.
  std::string path() const;

 private:
  explicit CheckoutFolder(std::string top);

  const std::string top_;
  const UniqueFd lock_;
};

// Puts a commit's files, with its submodules', into the new `folder`. Nothing of the commit is run,
// and the token is stored nowhere.
absl::Status FetchCommit(const GitSource& source, const std::string& commit,
                         const std::string& folder, const std::vector<std::string>& environment,
                         const std::atomic<bool>& stopped);

}  // namespace lockstep::ci
