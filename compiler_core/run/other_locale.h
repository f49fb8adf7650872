#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/variables.h"
#include "compiler_core/run/persona.h"

namespace lockstep::engine {

// Provides a locale that sorts and formats differently from "C", for the dimension `locale`. Uses
// an installed one if there is any, and otherwise compiles a small one into `folder`.
absl::StatusOr<OtherLocale> PrepareOtherLocale(const std::string& folder);

}  // namespace lockstep::engine
