#include "compiler_core/run/moved_tree.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

constexpr size_t kMirroredLevels = 4;
constexpr size_t kMostNeighbours = 1000;

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.' || !absl::ascii_isascii(c);
}

// Whether a path can begin right after `before`: not in the middle of a longer one, but after an
// option such as -I or -isystem.
bool PathCanStartAfter(std::string_view before) {
  size_t start = before.size();
  while (start > 0 && IsNameCharacter(before[start - 1])) --start;
  if (start == before.size()) return true;
  return before[start] == '-' && (start == 0 || before[start - 1] != '/');
}

}  // namespace

absl::StatusOr<std::string> MakeTreePlace(const std::string& tree, const std::string& top,
                                          std::string_view suffix) {
  std::vector<std::filesystem::path> chain;
  for (std::filesystem::path at = tree; at.has_filename() && chain.size() < kMirroredLevels;
       at = at.parent_path()) {
    chain.push_back(at);
  }
  std::ranges::reverse(chain);

  std::filesystem::path place = top;
  std::error_code error;
  const bool made = std::filesystem::exists(place, error);
  for (const std::filesystem::path& step : chain) {
    std::string own_name = step.filename();
    if (step == tree) own_name += suffix;
    RETURN_IF_ERROR(MakeDirectories(place / own_name));
    // Its usual name leads there too. This fails if the two are one.
    std::filesystem::create_symlink(own_name, place / step.filename(), error);
    if (!made) {
      auto names = ListDirectory(step.parent_path()).value_or(std::vector<std::string>());
      names.resize(std::min(names.size(), kMostNeighbours));
      for (const std::string& name : names) {
        // Fails for the step itself, which is a folder already.
        std::filesystem::create_symlink(step.parent_path() / name, place / name, error);
      }
    }
    place /= own_name;
  }
  return place.string();
}

std::string ReplacePath(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t at = 0; from != to && (at = text.find(from, at)) != std::string_view::npos;) {
    const size_t end = at + from.size();
    if (PathCanStartAfter(text.substr(0, at)) &&
        (end == text.size() || !IsNameCharacter(text[end]))) {
      result.append(text.substr(done, at - done)).append(to);
      at = done = end;
    } else {
      ++at;
    }
  }
  return result.append(text.substr(done));
}

}  // namespace lockstep
