#include "client/actions/history.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace lockstep::client {

absl::StatusOr<std::vector<v1::Check>> SuiteHistory(const Client& client,
                                                    const v1::ListChecksRequest& filter,
                                                    int limit) {
  std::vector<v1::Check> checks;
  const absl::Status listed =
      client.ListChecks(filter, [&](const v1::Check& header) -> absl::Status {
        if (std::cmp_equal(checks.size(), limit)) return absl::OutOfRangeError("enough");
        // Steps of a bisection are left out, because they visit commits out of order.
        if (header.request().repeated_check() != 0 && header.request().repeats().empty())
          return absl::OkStatus();
        ASSIGN_OR_RETURN(checks.emplace_back(), client.GetCheck(header.id()));
        return absl::OkStatus();
      });
  if (!absl::IsOutOfRange(listed)) RETURN_IF_ERROR(listed);
  if (checks.empty())
    return absl::NotFoundError(
        absl::StrCat("no check of the suite '", filter.suite(), "' matches: see 'lockstep list'"));
  std::ranges::reverse(checks);
  return checks;
}

}  // namespace lockstep::client
