#include "findings/location.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/files.h"

namespace lockstep::findings {

Location Locate(const v1::Check& check, std::string_view place) {
  Location location;
  const size_t colon = place.rfind(':');
  if (int line = 0;
      colon != std::string::npos && absl::SimpleAtoi(place.substr(colon + 1), &line)) {
    place = place.substr(0, colon);
    location.line = std::max(line, 1);
  }
  const std::string& root = check.root().empty() ? check.directory() : check.root();
  location.path = AbsolutePath(place, check.directory());
  if (location.path == root) {
    location.path = ".";
  } else if (IsWithin(location.path, root)) {
    location.path.erase(0, root == "/" ? 1 : root.size() + 1);
  }
  return location;
}

}  // namespace lockstep::findings
