#include "server/import.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/messages.h"
#include "server/recording.h"

namespace lockstep {
namespace {

// What holding one more part costs.
constexpr uint64_t kOverheadOfPart = 128;

bool IsSound(const v1::Check& check) {
  return check.verdict() != v1::Check::VERDICT_UNSPECIFIED &&
         v1::Check::Verdict_IsValid(check.verdict()) &&
         std::ranges::all_of(check.findings(), [&](const v1::Finding& finding) {
           return std::ranges::all_of(finding.witnesses(), [&](uint32_t run) {
             return std::cmp_less(run, check.runs_size());
           });
         });
}

}  // namespace

absl::Status Import::Add(const std::string& blob, std::string_view data) {
  size_ += data.size() + (parts_.contains(blob) ? 0 : blob.size() + kOverheadOfPart);
  if (size_ > kLargestExport)
    return absl::ResourceExhaustedError("an imported check may hold at most 2 GiB");
  parts_[blob] += data;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Import::StoreIn(Store& store) {
  v1::Check check;
  if (!check.ParseFromString(parts_[""]) || !IsSound(check))
    return absl::InvalidArgumentError("it holds no finished check");
  const std::set<std::string> blobs = BlobsOf(check);
  for (const std::string& id : blobs) {
    if (BlobId(parts_[id]) != id)
      return absl::InvalidArgumentError(absl::StrCat("its blob ", id, " is missing or damaged"));
  }
  check.set_imported(true);
  check.mutable_request()->clear_environment();
  v1::Check outline;
  outline.set_imported(true);
  ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording, Recording::Begin(store, outline));
  for (const std::string& id : blobs) RETURN_IF_ERROR(recording->Keep(parts_[id]).status());
  check.set_id(recording->id());
  RETURN_IF_ERROR(recording->Save(check, /*finished=*/true));
  return check.id();
}

}  // namespace lockstep
