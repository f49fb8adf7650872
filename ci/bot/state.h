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
  // The comment that wants messages, or else zero.
  int64_t messages_for = 0;
  bool is_announced = false;
  // No later build has the same commit and variant.
  bool is_latest = false;
  // Its outcome is none while it runs.
  CommitStatus status;
};

// What a bot has heard and has yet to do, in a file that one bot has at a time. A change is on the
// disk when its call returns. Threads may share it.
class BotState {
 public:
  static absl::StatusOr<std::unique_ptr<BotState>> Open(const std::string& path);

  // A comment is taken once, however often it comes.
  absl::Status Hear(const ForgeEvent& event);
  // Oldest first. An opening has the id zero.
  absl::StatusOr<std::vector<Comment>> UnansweredComments();
  // With the builds that it asked for.
  absl::Status Answered(const Comment& comment, const Pin& pin = {},
                        const CommentCommand& command = {});

  // When the repository was last asked for comments, and when first.
  absl::StatusOr<std::pair<absl::Time, absl::Time>> Polled(const std::string& repository);
  absl::Status SetPolled(const std::string& repository, absl::Time time);

  // Those that have had a build, and were open when last seen.
  absl::StatusOr<std::vector<Thread>> FollowedThreads();
  absl::Status Forget(const Thread& thread);

  absl::Status AddBuilds(const Pin& pin, const std::vector<Variant>& variants);
  // Those with more to publish. Oldest first.
  absl::StatusOr<std::vector<Build>> OpenBuilds();
  // The last of each variant.
  absl::StatusOr<std::vector<Build>> LastBuilds(const Thread& thread);
  absl::Status AddCheck(int64_t build, int64_t check);
  absl::StatusOr<std::vector<int64_t>> ChecksOf(int64_t build);
  absl::Status Announced(int64_t build);
  // Only the first ending counts.
  absl::Status End(int64_t build, const CommitStatus& status);
  absl::Status Published(int64_t build);
  // Of all builds that a comment asked for. None while one runs.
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
