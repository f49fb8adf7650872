#pragma once

// When a check of changed files proves that the changes work.

#include <string>

#include "proto/check.pb.h"

namespace lockstep::engine::fix {

// Makes `request`, which is that of `check`, into the one that verifies changes. It repeats the
// witnesses, makes runs that hold nothing still, and then those of a check with a new seed.
v1::CheckRequest RequestToProve(const v1::Check& check, v1::CheckRequest request);

// Whether the finding is one that keeps the check from passing, and is no mere warning.
bool Fails(const v1::Finding& finding);

// "the command fails with: " and the line of a failed run's message that says the most.
std::string FailureIn(std::string_view message);

// A clause on work that `before` did and `after` no longer does, or "": the command fails, a test
// no longer passes, or there are fewer outputs.
std::string LostWork(const v1::Check& before, const v1::Check& after);

// If all that fails `check` follows dimensions that differ only between hosts: the check's `--vary`
// without those. Otherwise "".
std::string VaryWithoutCauses(const v1::Check& check);

}  // namespace lockstep::engine::fix
