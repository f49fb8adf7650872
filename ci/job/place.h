#pragma once

// Which pull request a CI job is for, and on which forge.

#include <functional>
#include <optional>
#include <string>

#include "ci/forge/forge.h"

namespace lockstep::ci {

inline constexpr char kNoPipeline[] = "p";

struct JobPlace {
  // "github" or "gitlab".
  std::string forge;
  ForgeSettings access;
  Thread thread;
  // The commit that the job is for. If empty, it is the pull request's head.
  std::string commit;
  // kNoPipeline, followed by the id of the pipeline or workflow run in letters and digits.
  std::string pipeline;
  // Set if a comment started the job. Its id is zero if the comment is to be ignored.
  std::optional<Comment> comment;
};

// From the variables of GitHub Actions, GitLab CI or CSCS. What they do not say stays empty.
absl::StatusOr<JobPlace> FindJobPlace(const std::function<std::string(std::string_view)>& variable);

}  // namespace lockstep::ci
