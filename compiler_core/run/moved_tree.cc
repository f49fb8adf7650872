#include "compiler_core/run/moved_tree.h"

#include "absl/strings/ascii.h"

namespace lockstep::engine {
namespace {

bool IsNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.' || !absl::ascii_isascii(c);
}

// Whether a path can begin right after the text `before`. It cannot begin in the middle of a longer
// path, but it can follow an option such as -I or -isystem.
bool PathCanStartAfter(std::string_view before) {
  size_t start = before.size();
  while (start > 0 && IsNameCharacter(before[start - 1])) --start;
  if (start == before.size()) return true;
  return before[start] == '-' && (start == 0 || before[start - 1] != '/');
}

}  // namespace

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

}  // namespace lockstep::engine
