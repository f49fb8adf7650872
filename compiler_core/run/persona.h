#pragma once

#include <string>

#include "base/variables.h"
#include "compiler_core/run/conditions.h"

namespace lockstep::engine {

// A locale that sorts and formats unlike "C".
struct OtherLocale {
  std::string name;
  // LOCPATH, if it is not installed.
  std::string search_path;
};

// What the `environment` dimension sets besides variables. Empty names are the caller's own.
struct Persona {
  std::string host_name;
  std::string user_name;
  unsigned umask = 0;
};

// Sets the variables that the conditions decide, and returns the rest of the environment's part.
Persona ApplyConditions(const Conditions& conditions, const OtherLocale& other_locale,
                        unsigned callers_umask, Variables& variables);

}  // namespace lockstep::engine
