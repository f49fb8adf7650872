#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/variables.h"
#include "compiler_core/run/persona.h"

namespace lockstep::engine {

// Finds an installed locale, or else compiles a small one into `folder`.
absl::StatusOr<OtherLocale> PrepareOtherLocale(const std::string& folder);

}  // namespace lockstep::engine
