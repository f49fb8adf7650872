#pragma once

#include <string>
#include <string_view>

#include "proto/check.pb.h"

namespace lockstep::findings {

// A place in a source file, in a form that does not depend on where the tree was checked out.
struct Location {
  // Relative to the root of the check's tree if the file lies in it, and otherwise absolute.
  std::string path;
  int line = 1;
};

// Parses a site or a unit of one of the check's findings, such as "passes/fuse.py:41" or "a.cu".
// A relative path starts at the check's working directory.
Location Locate(const v1::Check& check, std::string_view place);

}  // namespace lockstep::findings
