#include "server/store/recording.h"

#include "base/status_macros.h"
#include "server/store/check_tables.h"

namespace lockstep::server {

absl::StatusOr<std::unique_ptr<Recording>> Recording::Begin(Store& store, const v1::Check& check) {
  ASSIGN_OR_RETURN(const int64_t id, store.Begin(check));
  return std::unique_ptr<Recording>(new Recording(store, id));
}

absl::StatusOr<std::unique_ptr<Recording>> Recording::Reopen(Store& store, int64_t id,
                                                             v1::Check& check) {
  ASSIGN_OR_RETURN(check, store.Reopen(id));
  return std::unique_ptr<Recording>(new Recording(store, id));
}

Recording::~Recording() { store_.End(id_); }

absl::Status Recording::Save(const v1::Check& check, bool finished) {
  return blobs_.Flush([&](Database& database) { return WriteCheck(database, check, finished); });
}

absl::Status Recording::SaveFailure(const v1::Check& check) {
  return store_.Write(
      [&](Database& database) { return WriteCheck(database, check, /*finished=*/true); });
}

absl::Status Recording::Discard() {
  return store_.Write([&](Database& database) -> absl::Status {
    RETURN_IF_ERROR(database.Execute("DELETE FROM checks WHERE id = ?", {id_}));
    return database.Execute(
        "UPDATE sqlite_sequence SET seq = seq - 1 WHERE name = 'checks' AND seq = ?", {id_});
  });
}

}  // namespace lockstep::server
