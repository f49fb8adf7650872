#include "server/store/listing.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace lockstep::server {
namespace {

constexpr uint32_t kDefaultPageSize = 100;
constexpr uint32_t kLargestPageSize = 1000;
constexpr size_t kPageBytes = size_t{1} << 20;

// Converts an RFC 3339 time to the database's form, rounding up to a whole second.
absl::StatusOr<std::string> StoredTime(const std::string& text) {
  if (text.empty()) return text;
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) && time >= absl::UnixEpoch() &&
      time < absl::FromCivil(absl::CivilYear(9999), absl::UTCTimeZone()))
    return TimeText(time + absl::Seconds(1) - absl::Nanoseconds(1));
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not a time such as 2026-01-31T12:00:00Z"));
}

}  // namespace

absl::StatusOr<v1::ListChecksResponse> ListChecks(Store& store,
                                                  const v1::ListChecksRequest& request) {
  // A token is the id that its page starts with.
  int64_t first = 0;
  if (!request.page_token().empty() &&
      (!absl::SimpleAtoi(request.page_token(), &first) || first <= 0))
    return absl::InvalidArgumentError("the page token did not come from ListChecks");
  if (!v1::Check::Verdict_IsValid(request.verdict()))
    return absl::InvalidArgumentError("unknown verdict");
  CheckFilter filter{request.repository(), request.commit(),
                     static_cast<int64_t>(request.pull_request()), request.suite()};
  filter.branch = request.branch();
  filter.commit_prefix = request.commit_prefix();
  if (request.verdict() != v1::Check::VERDICT_UNSPECIFIED)
    filter.verdict = v1::Check::Verdict_Name(request.verdict());
  ASSIGN_OR_RETURN(filter.since, StoredTime(request.since()));
  ASSIGN_OR_RETURN(filter.until, StoredTime(request.until()));
  const uint32_t size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kLargestPageSize);
  ASSIGN_OR_RETURN(std::vector<v1::Check> checks, store.List(filter, first, size + 1));

  v1::ListChecksResponse page;
  size_t bytes = 0;
  for (v1::Check& check : checks) {
    if (std::cmp_equal(page.checks_size(), size) || bytes >= kPageBytes) {
      page.set_next_page_token(absl::StrCat(check.id()));
      break;
    }
    bytes += check.ByteSizeLong();
    *page.add_checks() = std::move(check);
  }
  return page;
}

}  // namespace lockstep::server
