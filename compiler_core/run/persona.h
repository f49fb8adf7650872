#pragma once

// Applies the dimensions that work through the environment: the hash seed, the locale and the time
// zone, and the identity of the host and the user.

#include <string>

#include "base/variables.h"
#include "compiler_core/run/conditions.h"

namespace lockstep::engine {

// A locale that sorts and formats unlike "C".
struct OtherLocale {
  std::string name;
  // The value for LOCPATH, if the locale is not installed.
  std::string search_path;
  // The name of a Turkish locale, if there is one.
  std::string turkish;
};

// The identity that the dimension `environment` gives a run. An empty name keeps the real one.
struct Persona {
  std::string host_name;
  std::string user_name;
  unsigned umask = 0;
};

// Sets the environment variables that follow from the conditions. Returns the settings that the
// preloaded library and the supervisor have to impose.
Persona ApplyConditions(const Conditions& conditions, const OtherLocale& other_locale,
                        unsigned callers_umask, Variables& variables);

}  // namespace lockstep::engine
