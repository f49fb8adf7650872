#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/files.h"
#include "base/sqlite.h"
#include "ci/build.h"
#include "ci/forge/forge.h"

namespace lockstep::ci {

struct Build {
  int64_t id = 0;
  Pin pin;
  Variant variant;
  absl::Time created;
  // The id of the comment that asked for build messages (see WriteBuildMessage), or zero.
  int64_t messages_for = 0;
  bool is_announced = false;
  // No later build has the same commit and variant.
  bool is_latest = false;
  // `status.outcome` is empty while the build runs.
  CommitStatus status;
};

// The comments that a bot has received and the work that remains, in an SQLite file that only one
// bot may open at a time. A change is on the disk when its call returns. Threads may share it.
class BotState {
 public:
  static absl::StatusOr<std::unique_ptr<BotState>> Open(const std::string& path);

  // Stores a comment. Repeated deliveries of the same comment are ignored.
  absl::Status AddComment(const ForgeEvent& event);
  // Oldest first. The opening of a pull request appears as a comment with the id zero.
  absl::StatusOr<std::vector<Comment>> UnansweredComments();
  // Marks the comment as answered, and in the same transaction adds the builds that it asked for.
  absl::Status Answered(const Comment& comment, const Pin& pin = {},
                        const CommentCommand& command = {});

  // Returns the times of the repository's last recorded poll and of its first.
  absl::StatusOr<std::pair<absl::Time, absl::Time>> Polled(const std::string& repository);
  absl::Status SetPolled(const std::string& repository, absl::Time time);

  // The pull requests that have had a build, and were open when last seen.
  absl::StatusOr<std::vector<Thread>> FollowedThreads();
  absl::Status Forget(const Thread& thread);

  absl::Status AddBuilds(const Pin& pin, const std::vector<Variant>& variants);
  // The builds whose final status has not been published, oldest first.
  absl::StatusOr<std::vector<Build>> OpenBuilds();
  // The pull request's latest build of each variant.
  absl::StatusOr<std::vector<Build>> LastBuilds(const Thread& thread);
  absl::Status AddCheck(int64_t build, int64_t check);
  absl::StatusOr<std::vector<int64_t>> ChecksOf(int64_t build);
  absl::Status Announced(int64_t build);
  // Stores the build's outcome, unless it already has one.
  absl::Status End(int64_t build, const CommitStatus& status);
  absl::Status Published(int64_t build);
  // The worst outcome among the builds that a comment asked for. Empty while any of them is
  // running.
  absl::StatusOr<std::optional<Outcome>> WorstOutcome(const Thread& thread, int64_t comment);

 private:
  BotState() = default;

  absl::Status Execute(std::string_view sql, SqlValues values);
  absl::Status Query(std::string_view sql, SqlValues values,
                     absl::FunctionRef<void(const SqlRow&)> visit);
  absl::Status Insert(const Pin& pin, const std::vector<Variant>& variants, int64_t messages_for);
  absl::StatusOr<std::vector<Build>> Builds(std::string_view condition, SqlValues values);

  UniqueFd lock_;
  absl::Mutex mutex_;
  std::unique_ptr<Database> database_;
};

}  // namespace lockstep::ci
