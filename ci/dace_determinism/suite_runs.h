#pragma once

// Does the two test runs of `lockstep dace-determinism ci-check` as one check.

#include <span>
#include <string>

#include "ci/dace_determinism/comparison.h"
#include "proto/check.pb.h"

namespace lockstep::ci::dace_determinism {

// Leaves an empty folder. Refuses one that holds anything but what the job itself writes.
absl::Status ClearWorkFolder(const std::string& folder);

// Sets the command, the variables and the attachments. `folder` is a real path.
void RequestSuiteRuns(const std::string& python, std::span<const std::string> pytest_arguments,
                      const std::string& folder, v1::CheckRequest& request);

// Compares the caches that the first two runs of such a check filled.
absl::StatusOr<Comparison> CompareSuiteRuns(
    const v1::Check& check, const std::string& folder, const std::string& pattern,
    const std::function<absl::StatusOr<std::string>(std::string_view)>& read_blob);

}  // namespace lockstep::ci::dace_determinism
