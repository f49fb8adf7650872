#include "server/schedule/submissions.h"

#include <optional>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"
#include "proto/messages.h"
#include "server/store/blob_writer.h"
#include "server/store/trees.h"

namespace lockstep::server {
namespace {

constexpr size_t kLongestRetryKey = 100;
// Bounds how much a task can add to the database through progress reports.
constexpr int64_t kMostEvents = 100'000;
constexpr size_t kLongestProgress = 1000;
constexpr absl::Duration kWatchInterval = absl::Milliseconds(100);
constexpr absl::Duration kRetryInterval = absl::Milliseconds(500);
constexpr size_t kDatabasePageBytes = 4096;

// The serialised request, behind a page of padding. The request holds the variables and the input
// that were sent, which must leave the file when the check ends. SQLite zeroes a value's overflow
// pages then, but it keeps the value's first bytes in a tree page, and can leave stale copies of
// those when it rebalances. The padding is a `directory`, which the real one replaces on parsing.
std::string Padded(const v1::CheckRequest& request) {
  v1::CheckRequest padding;
  padding.set_directory(std::string(kDatabasePageBytes, '/'));
  return padding.SerializeAsString() + request.SerializeAsString();
}

}  // namespace

// Runs one submitted check through the dispatcher, and stores its progress and its result.
class Submissions::Carrier final : public engine::CheckSink {
 public:
  Carrier(Store& store, const Log& log, v1::Check outline, std::optional<v1::Check> decided)
      : store_(store), log_(log), outline_(std::move(outline)), decided_(std::move(decided)) {}

  void Carry(Dispatcher& dispatcher, const v1::CheckRequest& request) {
    absl::StatusOr<v1::Check> check;
    try {
      check = dispatcher.Run(outline_, request, *this, cancelled_);
    } catch (const std::exception& error) {
      // Memory has run out. Crashing would not help, because the next server would resume this same
      // check.
      check = absl::InternalError(absl::StrCat("internal error: ", error.what()));
    }
    if (absl::IsCancelled(check.status()) && !wanted_cancelled_) return;
    // After a lost worker or a restart, the new runs may agree by chance. The earlier runs that
    // differed still prove nondeterminism, so that verdict stays.
    if (check.ok() && RunsAgreed(check->verdict()) && decided_ &&
        decided_->verdict() == v1::Check::NONDETERMINISTIC)
      check = absl::AbortedError("the check had to start again, and those runs agreed");
    if (check.ok() && check->ByteSizeLong() > kLargestMessage)
      check = absl::ResourceExhaustedError("the result is over 2 GiB");
    if (!check.ok()) check = Failure(check.status());
    // Retry until the result is stored, so that a full disk only delays it.
    for (absl::Status last; !abandoned_ || last.ok(); absl::SleepFor(kRetryInterval)) {
      const absl::Status saved = Save(*check, /*finished=*/true);
      if (saved.ok()) {
        log_.Write("check finished", {{"check", outline_.id()},
                                      {"verdict", v1::Check::Verdict_Name(check->verdict())},
                                      {"summary", check->summary()}});
        return;
      }
      if (std::exchange(last, saved) != saved)
        log_.Write("cannot store a result yet",
                   {{"check", outline_.id()}, {"reason", saved.message()}});
    }
  }

  void Cancel() { cancelled_ = wanted_cancelled_ = true; }
  void Abandon() { cancelled_ = abandoned_ = true; }

  void Announce() {
    const absl::MutexLock lock(mutex_);
    ++version_;
  }
  int64_t version() {
    const absl::MutexLock lock(mutex_);
    return version_;
  }
  void AwaitNewer(int64_t seen) {
    const auto is_newer = [&] {
      mutex_.AssertReaderHeld();
      return version_ != seen;
    };
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&is_newer), kWatchInterval);
  }

 private:
  void Report(const v1::Progress& progress) override {
    v1::Progress brief = progress;
    brief.set_text(ValidUtf8(progress.text().substr(0, kLongestProgress)));
    store_
        .Write([&](Database& database) {
          return database.Execute(
              "INSERT INTO events SELECT ?1, last + 1, ?2 FROM (SELECT coalesce(max(sequence), 0) "
              "AS last FROM events WHERE check_id = ?1) WHERE last < ?3",
              {outline_.id(), SqlBytes{brief.SerializeAsString()}, kMostEvents});
        })
        .IgnoreError();
    Announce();
  }

  absl::StatusOr<std::string> Keep(std::string_view content) override {
    BlobWriter blobs(store_);
    ASSIGN_OR_RETURN(std::string id, blobs.Keep(content));
    RETURN_IF_ERROR(blobs.Flush());
    return id;
  }

  absl::Status Decided(const v1::Check& check) override {
    if (!RunsAgreed(check.verdict())) decided_ = check;
    return Save(check, /*finished=*/false);
  }

  absl::Status Save(const v1::Check& check, bool finished) {
    return store_.Write([&](Database& database) { return WriteCheck(database, check, finished); });
  }

  // Returns the check to store after an error. An earlier failing verdict is already proved by its
  // stored runs, so it is kept and can be explained later.
  v1::Check Failure(const absl::Status& reason) const {
    v1::Check check = decided_.value_or(outline_);
    if (decided_) {
      check.add_notes(ValidUtf8(absl::StrCat("after the verdict, ", reason.message())));
    } else {
      check.set_verdict(v1::Check::ERROR);
      check.set_summary(ValidUtf8(reason.message()));
    }
    return check;
  }

  Store& store_;
  const Log& log_;
  const v1::Check outline_;
  std::optional<v1::Check> decided_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> wanted_cancelled_ = false;
  std::atomic<bool> abandoned_ = false;

  absl::Mutex mutex_;
  int64_t version_ ABSL_GUARDED_BY(mutex_) = 0;
};

void Submissions::Start(v1::Check outline, v1::CheckRequest request, Queue::Place place,
                        std::optional<v1::Check> decided) {
  const int64_t id = outline.id();
  const absl::MutexLock lock(mutex_);
  if (stopping_) return;
  const auto carrier =
      std::make_shared<Carrier>(store_, log_, std::move(outline), std::move(decided));
  std::thread([this, id, carrier, request = std::move(request),
               place = std::move(place)]() mutable {
    mutex_.LockWhen(absl::Condition(&is_open_));
    mutex_.unlock();
    carrier->Carry(dispatcher_, request);
    place.reset();
    carrier->Announce();
    const absl::MutexLock ending(mutex_);
    carriers_.erase(id);
  }).detach();
  // Register it only after the thread has started. If creating the thread threw, Stop would
  // otherwise wait for ever.
  carriers_[id] = carrier;
}

absl::Status Submissions::Resume() {
  std::map<int64_t, v1::CheckRequest> requests;
  RETURN_IF_ERROR(store_.Read([&](Database& database) {
    return database.Query(
        "SELECT check_id, request FROM submissions WHERE request IS NOT NULL", {},
        [&](const SqlRow& row) { (void)requests[row.Integer(0)].ParseFromString(row.Bytes(1)); });
  }));
  for (auto& [id, request] : requests) {
    StoredCheck stored;
    RETURN_IF_ERROR(store_.Read([&stored, check_id = id](Database& database) -> absl::Status {
      ASSIGN_OR_RETURN(stored, ReadCheck(database, check_id));
      return absl::OkStatus();
    }));
    ASSIGN_OR_RETURN(Queue::Place place, queue_.Admit(/*even_if_full=*/true));
    v1::Check outline = StoredOutline(request);
    CopyTrustedFields(stored.check, outline);
    std::optional<v1::Check> decided;
    if (stored.check.verdict() == v1::Check::NONDETERMINISTIC) decided = std::move(stored.check);
    log_.Write("check resumed", {{"check", id}});
    Start(std::move(outline), std::move(request), std::move(place), std::move(decided));
  }
  return absl::OkStatus();
}

void Submissions::Open() {
  const absl::MutexLock lock(mutex_);
  is_open_ = true;
}

void Submissions::Stop() {
  const absl::MutexLock lock(mutex_);
  stopping_ = is_open_ = true;
  for (const auto& [id, carrier] : carriers_) carrier->Abandon();
  const auto all_gone = [this] {
    mutex_.AssertReaderHeld();
    return carriers_.empty();
  };
  mutex_.Await(absl::Condition(&all_gone));
}

absl::StatusOr<int64_t> Submissions::Submit(const v1::SubmitCheckRequest& submission,
                                            const std::string& submitter) {
  if (submission.retry_key().size() > kLongestRetryKey)
    return absl::InvalidArgumentError("a retry key takes at most 100 bytes");
  const std::string key = absl::StrCat(submitter, " ", submission.retry_key());
  const SqlValue stored_key = submission.retry_key().empty() ? SqlValue() : SqlValue(key);
  int64_t earlier = 0;
  const auto find_earlier = [&](Database& database) -> absl::Status {
    ASSIGN_OR_RETURN(
        earlier,
        database.Integer("SELECT check_id FROM submissions WHERE retry_key = ?", {stored_key}));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(store_.Read(find_earlier));
  if (earlier != 0) return earlier;

  v1::CheckRequest request = submission.request();
  if (request.tree().empty()) return absl::InvalidArgumentError("a submitted check needs a tree");
  // Fix the seed here, so that all parts and all retries derive their conditions from the same one.
  if (!request.has_seed()) request.set_seed(std::random_device()());
  request.clear_first_run();
  request.clear_now();
  RETURN_IF_ERROR(engine::SplitIntoParts(request).status());
  ASSIGN_OR_RETURN(Queue::Place place, queue_.Admit());
  RETURN_IF_ERROR(AdmitTree(store_, request, config_.output));

  v1::Check outline = StoredOutline(request);
  outline.set_submitter(submitter);
  RETURN_IF_ERROR(store_.Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(find_earlier(database));
    if (earlier != 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const int64_t id, NewCheckId(database));
    outline.set_id(id);
    RETURN_IF_ERROR(WriteCheck(database, outline, /*finished=*/false));
    return database.Execute("INSERT INTO submissions VALUES (?, ?, ?)",
                            {id, stored_key, SqlBytes{Padded(request)}});
  }));
  if (earlier != 0) return earlier;
  const int64_t id = outline.id();
  log_.Write("check accepted",
             {{"check", id}, {"submitter", submitter}, {"suite", request.suite()}});
  Start(std::move(outline), std::move(request), std::move(place));
  return id;
}

std::shared_ptr<Submissions::Carrier> Submissions::Find(int64_t id) {
  const absl::MutexLock lock(mutex_);
  const auto found = carriers_.find(id);
  return found != carriers_.end() ? found->second : nullptr;
}

bool Submissions::Cancel(int64_t id) {
  const std::shared_ptr<Carrier> carrier = Find(id);
  if (carrier) carrier->Cancel();
  return carrier != nullptr;
}

absl::StatusOr<std::vector<v1::CheckEvent>> Submissions::Events(int64_t id, int64_t after) {
  const std::shared_ptr<Carrier> carrier = Find(id);
  const int64_t seen = carrier ? carrier->version() : 0;
  std::vector<v1::CheckEvent> events;
  RETURN_IF_ERROR(store_.Read([&](Database& database) {
    return database.Query(
        "SELECT sequence, progress FROM events WHERE check_id = ? AND sequence > ? ORDER BY 1",
        {id, after}, [&](const SqlRow& row) {
          events.emplace_back().set_sequence(row.Integer(0));
          (void)events.back().mutable_progress()->ParseFromString(row.Bytes(1));
        });
  }));
  ASSIGN_OR_RETURN(const bool ended, store_.HasEnded(id));
  if (!events.empty() || ended) return events;
  if (carrier) {
    carrier->AwaitNewer(seen);
  } else {
    absl::SleepFor(kWatchInterval);
  }
  return events;
}

}  // namespace lockstep::server
