#pragma once

// What Lockstep writes on a pull request. Each call is safe to repeat, since it first reads what is
// there.

#include <optional>
#include <string>
#include <vector>

#include "ci/comment_command.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

// For a CommitStatus, from the time at which the commit was pinned.
std::string OrderOf(absl::Time time);

// All but `name` and `order`.
CommitStatus StatusOf(const std::vector<CheckPair>& pairs, const client::CiSettings& settings);
// For a build with no result. `reason` may be anyone's text.
CommitStatus StatusOf(Outcome outcome, std::string summary, std::string_view reason = "");
std::string StatusName(const Variant& variant);

// One variant's part of the comment that holds the results.
struct Section {
  // On a running section of a CI job, which may die unheard: enough for another to end it.
  struct Lease {
    std::string commit;
    // Letters and digits.
    std::string pipeline;
    absl::Time until;
  };

  static Section Of(const Variant& variant, const std::string& commit, const CommitStatus& status);

  std::string variant;
  std::string order;
  // The worst first.
  int rank = 0;
  std::string heading;
  std::string body;
  std::optional<Lease> lease;
};

bool IsOwnText(std::string_view comment);

absl::StatusOr<std::vector<Section>> ReadSections(Forge& forge, const Thread& thread);
// A later build's section stays. A forge has no lock, so a write by another process at the same
// time can undo this one: repeat it a little later.
absl::Status WriteSection(Forge& forge, const Thread& thread, const Section& section);

// A comment of its own, once for each `key` in a thread.
absl::Status Reply(Forge& forge, const Thread& thread, std::string_view key, std::string_view text);

// As DALI's bot words it.
absl::Status WriteBuildMessage(Forge& forge, const Thread& thread, int64_t id,
                               std::optional<Outcome> outcome);

}  // namespace lockstep::ci
