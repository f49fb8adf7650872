#include "server/store/upkeep.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/messages.h"
#include "server/store/blob_tables.h"
#include "server/store/compile_tables.h"
#include "server/store/trees.h"

namespace lockstep::server {
namespace {

// Keeps transactions short, so that other writers are not blocked for long.
constexpr size_t kRowsInTransaction = 200;

// A mark-and-sweep collector. It deletes old checks, marks the blobs that the remaining checks and
// cache entries name, and deletes the other blobs.
//
// Each step is a short transaction, so the server keeps working. Work that starts meanwhile claims
// the blobs that it needs, which renews their `used_at`. An unmarked blob is deleted only if it was
// last used well before `cutoff_`, the start of the oldest running check. The exception is a `keep`
// of under an hour while no check runs: then all unmarked blobs go.
class Collector {
 public:
  explicit Collector(Store& store) : store_(store) {}

  absl::StatusOr<v1::Garbage> Collect(absl::Duration keep) && {
    // Read the newest id first. Every check has then either ended, or is in `running_`, or has a
    // higher id.
    ASSIGN_OR_RETURN(const std::vector<int64_t> last, Ids("SELECT max(id) FROM checks", {}));
    newest_ = last[0];
    ASSIGN_OR_RETURN(running_, store_.Running());
    if (keep != absl::InfiniteDuration()) RETURN_IF_ERROR(RemoveOlder(absl::Now() - keep));
    RETURN_IF_ERROR(Mark());
    // Uploads and compiles in progress cannot be seen from here. They start again if their blobs
    // are deleted.
    RETURN_IF_ERROR(Sweep(/*may_take_fresh=*/keep < absl::Seconds(kSecondsBetweenUses)));
    if (running_.empty())
      // VACUUM needs disk space for a copy. If it fails, SQLite still reuses the free pages.
      Shrink().IgnoreError();
    return garbage_;
  }

 private:
  absl::StatusOr<std::vector<int64_t>> Ids(std::string_view sql, SqlValues values) {
    std::vector<int64_t> ids;
    RETURN_IF_ERROR(store_.Read([&](Database& database) {
      return database.Query(sql, values, [&](const SqlRow& row) { ids.push_back(row.Integer(0)); });
    }));
    return ids;
  }

  absl::Status RemoveOlder(absl::Time limit) {
    RETURN_IF_ERROR(store_.Write([&](Database& database) -> absl::Status {
      const int64_t seconds = absl::ToUnixSeconds(limit);
      RETURN_IF_ERROR(database.Execute("DELETE FROM compiles WHERE used_at <= ?", {seconds}));
      RETURN_IF_ERROR(
          database.Execute("DELETE FROM compile_products WHERE used_at <= ?", {seconds}));
      return database.Query(
          "DELETE FROM cache_entries WHERE used_at <= ? RETURNING 1", {seconds},
          [&](const SqlRow&) { garbage_.set_cache_entries(garbage_.cache_entries() + 1); });
    }));
    ASSIGN_OR_RETURN(std::vector<int64_t> old,
                     Ids("SELECT id FROM checks WHERE started_at <= ? AND id NOT IN (SELECT "
                         "check_id FROM cache_entries)",
                         {TimeText(limit)}));
    // Ask again after listing the old checks, to spare any that has started to run since.
    ASSIGN_OR_RETURN(running_, store_.Running());
    std::erase_if(old, [&](int64_t id) { return std::ranges::count(running_, id) != 0; });
    garbage_.set_checks(old.size());
    return InTransactions(old, [](Database& database, int64_t id) {
      return database.Execute("DELETE FROM checks WHERE id = ?", {id});
    });
  }

  template <typename Item, typename Step>
  absl::Status InTransactions(const std::vector<Item>& items, Step step) {
    for (size_t at = 0; at < items.size();) {
      RETURN_IF_ERROR(store_.Write([&](Database& database) -> absl::Status {
        for (const size_t end = std::min(at + kRowsInTransaction, items.size()); at < end; ++at)
          RETURN_IF_ERROR(step(database, items[at]));
        return absl::OkStatus();
      }));
    }
    return absl::OkStatus();
  }

  absl::Status MarkCheck(int64_t id) {
    ASSIGN_OR_RETURN(const v1::Check check, store_.Get(id));
    if (absl::Time started; std::ranges::count(running_, id) != 0) {
      // A check that is being explained has its original start time. That is too early, but only
      // keeps more blobs.
      const bool known = absl::ParseTime(absl::RFC3339_full, check.started_at(), &started, nullptr);
      cutoff_ = std::min(cutoff_, known ? started : absl::UnixEpoch());
    }
    for (const std::string& blob : lockstep::BlobsOf(check)) named_.insert(blob);
    v1::CheckRequest unseen;
    for (const std::string& piece : check.request().tree()) {
      named_.insert(piece);
      if (read_pieces_.insert(piece).second) unseen.add_tree(piece);
    }
    return VisitTree(store_, unseen, [&](const FileList& files) {
      for (std::string& chunk : ChunksOf(files)) named_.insert(std::move(chunk));
      return absl::OkStatus();
    });
  }

  absl::Status Mark() {
    ASSIGN_OR_RETURN(const std::vector<int64_t> ids, Ids("SELECT id FROM checks", {}));
    for (const int64_t id : ids) {
      // A concurrent collection may already have deleted the check.
      if (absl::Status status = MarkCheck(id); !absl::IsNotFound(status)) RETURN_IF_ERROR(status);
    }
    return store_.Read([&](Database& database) {
      return VisitCacheEntries(database, [&](const v1::CompileResult& entry) {
        for (std::string& blob : BlobsOf(entry)) named_.insert(std::move(blob));
      });
    });
  }

  absl::Status Sweep(bool may_take_fresh) {
    std::vector<std::string> unnamed;
    RETURN_IF_ERROR(store_.Read([&](Database& database) {
      return database.Query("SELECT id FROM blobs", {}, [&](const SqlRow& row) {
        if (!named_.contains(row.Bytes(0))) unnamed.emplace_back(row.Bytes(0));
      });
    }));
    ASSIGN_OR_RETURN(const std::vector<int64_t> still_running, store_.Running());
    is_idle_ = running_.empty() && still_running.empty();
    const int64_t used_before = absl::ToUnixSeconds(cutoff_) - 2 * kSecondsBetweenUses;
    RETURN_IF_ERROR(
        InTransactions(unnamed, [&](Database& database, const std::string& id) -> absl::Status {
          RETURN_IF_ERROR(NoticeNewChecks(database));
          RETURN_IF_ERROR(
              database.Query("DELETE FROM blobs WHERE id = ? AND (? OR used_at < ?) RETURNING size",
                             {id, is_idle_ && may_take_fresh, used_before}, [&](const SqlRow& row) {
                               garbage_.set_blobs(garbage_.blobs() + 1);
                               garbage_.set_bytes(garbage_.bytes() + row.Integer(0));
                             }));
          return DropUnfinishedBlob(database, id);
        }));
    return store_.Write([&](Database& database) -> absl::Status {
      RETURN_IF_ERROR(NoticeNewChecks(database));
      // Delete the chunks left by a process that was killed while it wrote a large blob.
      return is_idle_ && may_take_fresh
                 ? database.Execute(
                       "DELETE FROM blob_chunks WHERE blob NOT IN (SELECT id FROM blobs)", {})
                 : absl::OkStatus();
    });
  }

  absl::Status NoticeNewChecks(Database& database) {
    ASSIGN_OR_RETURN(const int64_t newest, database.Integer("SELECT max(id) FROM checks"));
    is_idle_ = is_idle_ && newest <= newest_;
    return absl::OkStatus();
  }

  absl::Status Shrink() {
    return store_.Read([](Database& database) -> absl::Status {
      ASSIGN_OR_RETURN(const int64_t free, database.Integer("PRAGMA freelist_count"));
      ASSIGN_OR_RETURN(const int64_t pages, database.Integer("PRAGMA page_count"));
      if (free < pages / 2) return absl::OkStatus();
      absl::Status status = database.Script("PRAGMA temp_store = FILE; VACUUM");
      status.Update(database.Script("PRAGMA temp_store = MEMORY"));
      return status;
    });
  }

  Store& store_;
  v1::Garbage garbage_;
  std::vector<int64_t> running_;
  absl::flat_hash_set<std::string> named_;
  // The tree blobs that have been visited. `named_` cannot serve for this, since a file or an
  // output may have the same content as a tree blob.
  absl::flat_hash_set<std::string> read_pieces_;
  int64_t newest_ = 0;
  absl::Time cutoff_ = absl::Now();
  // No check has run since the collection began.
  bool is_idle_ = false;
};

}  // namespace

absl::StatusOr<v1::Garbage> CollectGarbage(Store& store, absl::Duration keep) {
  return Collector(store).Collect(keep);
}

absl::Status Backup(Store& store, absl::FunctionRef<absl::Status(std::string_view)> consume) {
  if (access(store.path().c_str(), F_OK) != 0) return FileError("back up", store.path());
  const std::string copy = absl::StrCat(store.path(), "-backup-", RandomHex(4));
  if (!UniqueFd(open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)).valid())
    return FileError("create", copy);
  const absl::Cleanup remove = [&] { unlink(copy.c_str()); };
  RETURN_IF_ERROR(
      store.Read([&](Database& database) { return database.Execute("VACUUM INTO ?", {copy}); }));
  return ReadChunks(copy, consume);
}

}  // namespace lockstep::server
