#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep::ci {

struct Location {
  // From the top of the tree if it lies there, and else absolute.
  std::string path;
  int line = 1;
};

// `place` is FILE or FILE:LINE, as a finding of the check has it.
Location Locate(const v1::Check& check, std::string_view place);

}  // namespace lockstep::ci
