#include "server/store/import.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/messages.h"
#include "server/store/recording.h"

namespace lockstep::server {
namespace {

// The estimated memory overhead of each part, in bytes.
constexpr uint64_t kOverheadOfPart = 128;

std::atomic<uint64_t> held_by_all = 0;

}  // namespace

Import::~Import() { held_by_all -= size_; }

absl::Status Import::Add(const std::string& blob, std::string_view data) {
  const uint64_t more = data.size() + (parts_.contains(blob) ? 0 : blob.size() + kOverheadOfPart);
  size_ += more;
  if ((held_by_all += more) > 2 * kLargestExport)
    return absl::ResourceExhaustedError("busy: the imports under way hold 4 GiB; try again later");
  if (size_ > kLargestExport)
    return absl::ResourceExhaustedError("an imported check may hold at most 2 GiB");
  parts_[blob] += data;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Import::StoreIn(Store& store, const std::string& submitter) {
  v1::Check check;
  if (!check.ParseFromString(parts_[""]) || !IsSound(check))
    return absl::InvalidArgumentError("it holds no finished check");
  const std::set<std::string> blobs = BlobsOf(check);
  for (const std::string& id : blobs) {
    if (BlobId(parts_[id]) != id)
      return absl::InvalidArgumentError(absl::StrCat("its blob ", id, " is missing or damaged"));
  }
  check.set_imported(true);
  check.set_submitter(submitter);
  check.mutable_request()->clear_environment();
  check.mutable_request()->clear_standard_input();
  check.mutable_request()->clear_tree();
  v1::Check outline;
  outline.set_imported(true);
  ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording, Recording::Begin(store, outline));
  for (const std::string& id : blobs) RETURN_IF_ERROR(recording->Keep(parts_[id]).status());
  check.set_id(recording->id());
  RETURN_IF_ERROR(recording->Save(check, /*finished=*/true));
  return check.id();
}

}  // namespace lockstep::server
