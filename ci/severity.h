#pragma once

#include <algorithm>

#include "client/report/wording.h"
#include "proto/check.pb.h"

namespace lockstep::ci {

// Whether warnings are what failed this check, as they can under --strict.
inline bool WarningsFail(const v1::Check& check) {
  return client::ExitCode(check.verdict()) == 1 &&
         std::ranges::all_of(check.findings(), IsWarning, &v1::Finding::kind);
}

}  // namespace lockstep::ci
