#pragma once

#include <array>
#include <string>
#include <vector>

#include "compiler_core/explain/causes.h"

namespace lockstep {

// The source lines at fault in a Python compiler or script. See docs/sites.md.
struct GuiltySites {
  // As the runs saw them, in the order in which they were first reached.
  std::vector<std::string> sites;
  // With every site pinned, and with the first of `sites` flipped. Their outcomes differ.
  std::array<RunRequest, 2> requests;
};

// Bisects to the sites whose flip alone changes the subject's outcome. There may be none.
absl::StatusOr<GuiltySites> FindSites(Lab& lab, const Subject& subject, const Cause& cause);

// Whether flipping the guilty sites changes another subject too.
absl::StatusOr<bool> FollowsSites(Lab& lab, const Subject& other, const GuiltySites& guilty);

}  // namespace lockstep
