#include "compiler_core/run/isolation.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace lockstep::engine {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"overlay", "copy", "sequence"};

}  // namespace

std::string_view Isolation::name() const { return kNames[static_cast<size_t>(kind)]; }

bool Isolation::Allows(std::string_view path) const {
  return std::ranges::any_of(allowed,
                             [&](const std::string& folder) { return IsWithin(path, folder); });
}

absl::StatusOr<Isolation::Kind> ParseIsolation(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<Isolation::Kind>(found - kNames.begin());
  return absl::InvalidArgumentError(
      absl::StrCat("LOCKSTEP_ISOLATION is '", name, "': choose overlay, copy or sequence"));
}

absl::StatusOr<std::vector<std::string>> ParseAllowedFolders(std::string_view list) {
  std::vector<std::string> folders;
  for (const std::string_view entry : absl::StrSplit(list, ':', absl::SkipEmpty())) {
    if (!entry.starts_with('/')) {
      return absl::InvalidArgumentError(
          absl::StrCat(kAllowWritesVariable, " has '", entry,
                       "': give absolute paths, with colons between them"));
    }
    std::error_code error;
    const std::string folder = std::filesystem::canonical(entry, error);
    if (!error) folders.push_back(folder);
  }
  return folders;
}

}  // namespace lockstep::engine
