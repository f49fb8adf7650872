#include "compiler_core/model/cache_key.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_split.h"

namespace lockstep::engine {

std::set<std::string> DifferingKeyParts(std::string_view first, std::string_view second) {
  const std::set<std::string_view> ours = absl::StrSplit(first, '\n');
  const std::set<std::string_view> theirs = absl::StrSplit(second, '\n');
  std::vector<std::string_view> lines;
  std::ranges::set_symmetric_difference(ours, theirs, std::back_inserter(lines));
  std::set<std::string> names;
  for (const std::string_view line : lines) {
    if (const size_t end = line.rfind(": ");
        end != std::string_view::npos && !line.starts_with("key: "))
      names.emplace(line.substr(0, end));
  }
  return names;
}

}  // namespace lockstep::engine
