#pragma once

// What Lockstep writes on a pull request. Each call is safe to repeat, since it first reads what is
// already there.
//
// All results share one comment, with a section for each variant. Hidden HTML comments carry the
// state, so that separate processes can update their own sections:
//
//   <!-- lockstep results -->
//   <!-- lockstep section VARIANT ORDER RANK [COMMIT PIPELINE UNTIL] -->
//   ### Passed: `kernels` at `0123456789ab`: ...

#include <optional>
#include <string>
#include <vector>

#include "ci/comment_command.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

// Returns `CommitStatus::order` for a build whose commit was pinned at `time`.
std::string OrderOf(absl::Time time);

// Judges the checks, and fills in every field of a status but `name` and `order`.
CommitStatus StatusOf(const std::vector<CheckPair>& pairs, const client::CiSettings& settings);
// The status of a build that has no result. `reason` may be untrusted text.
CommitStatus StatusOf(Outcome outcome, std::string summary, std::string_view reason = "");
std::string StatusName(const Variant& variant);

// One variant's part of the comment that holds the results.
struct Section {
  // A CI job can die without reporting. Its running section has a lease, which holds what another
  // job needs in order to mark the section as failed.
  struct Lease {
    std::string commit;
    // The id of the job's pipeline, in letters and digits only.
    std::string pipeline;
    absl::Time until;
  };

  static Section Of(const Variant& variant, const std::string& commit, const CommitStatus& status);

  std::string variant;
  std::string order;
  // Sections are sorted by this, which puts the worst outcome first.
  int rank = 0;
  std::string heading;
  std::string body;
  std::optional<Lease> lease;
};

bool IsOwnText(std::string_view comment);

absl::StatusOr<std::vector<Section>> ReadSections(Forge& forge, const Thread& thread);
// Adds or replaces the variant's section, unless a later build wrote the one that is there. Forges
// offer no lock, so a simultaneous write by another process can undo this one: repeat the call a
// little later.
absl::Status WriteSection(Forge& forge, const Thread& thread, const Section& section);

// Posts `text` as a separate comment, at most once for each `key` in a thread.
absl::Status Reply(Forge& forge, const Thread& thread, std::string_view key, std::string_view text);

// Posts a comment in the format of the NVIDIA DALI project's bot: "**CI MESSAGE**: [ID]: BUILD
// STARTED", or PASSED or FAILED.
absl::Status WriteBuildMessage(Forge& forge, const Thread& thread, int64_t id,
                               std::optional<Outcome> outcome);

}  // namespace lockstep::ci
