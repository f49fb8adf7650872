#pragma once

// Whether a comment is to be obeyed, and on which commit.

#include <optional>

#include "ci/build.h"
#include "ci/comment_command.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

// NOT_FOUND if the base branch has no lockstep.toml.
absl::StatusOr<Pin> PinHead(Forge& forge, const Thread& thread, const PullRequest& pull);
absl::StatusOr<client::Project> ProjectOf(const Pin& pin);

struct Request {
  // kRun, kCancel, or kNone if there is no more to do.
  CommentCommand command;
  Pin pin;
};

// Reacts to a command, and answers all that takes no build. It is safe to repeat.
absl::StatusOr<Request> Consider(Forge& forge, const Comment& comment);

// Tells the author of a new pull request who can start a check, unless they can.
absl::Status Welcome(Forge& forge, const Comment& opening);

}  // namespace lockstep::ci
