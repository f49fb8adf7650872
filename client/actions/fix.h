#pragma once

// `lockstep fix`: finds a verified patch for a stored check, and applies it.

#include <string>

#include "client/actions/context.h"

namespace lockstep::client {

// Refuses a check that has nothing to fix. An empty `root` is guessed.
absl::StatusOr<engine::FixRequest> RequestToFix(const v1::Check& check, const std::string& root,
                                                const Caller& caller);

// The report has its secrets masked. The files have not, since they could not be applied then.
absl::StatusOr<engine::Fixed> FindFix(engine::FixRequest request, const ActionContext& context);

// The patch, byte for byte. With `installed_only`, just its part for installed packages.
std::string PatchOf(const engine::Fixed& fixed, bool installed_only = false);

// Fails if a file of the tree that the check has a guilty line in has changed since.
absl::Status ValidateUnchanged(const engine::FixRequest& request);

// Edits the files of the tree, or none if any of them has changed since the check. Installed
// packages are left alone.
absl::Status ApplyFix(const engine::FixRequest& request, const engine::Fixed& fixed);

}  // namespace lockstep::client
