#include "ci/history.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/opened_check.h"
#include "client/report/styled_text.h"

namespace lockstep::cli {
namespace {

constexpr Flag kBranchFlag = {"branch", "NAME", "Only the checks of this branch"};
constexpr Flag kRepositoryFlag = {"repository", "NAME",
                                  "Only those of this, such as github.com/owner/name"};
constexpr Flag kLimitFlag = {"limit", "N", "How many of the latest checks (default: 50)"};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  if (arguments.operand.value_or("").empty())
    return absl::InvalidArgumentError("give the name of a suite");
  ASSIGN_OR_RETURN(const std::optional<int> limit, NumberOf(arguments, kLimitFlag, 1));
  v1::ListChecksRequest filter;
  filter.set_suite(ValidUtf8(arguments.operand.value_or("")));
  filter.set_branch(ValidUtf8(arguments.Value(kBranchFlag.name)));
  filter.set_repository(ValidUtf8(arguments.Value(kRepositoryFlag.name)));
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  std::vector<v1::Check> checks;
  const absl::Status listed =
      connection.client->ListChecks(filter, [&](const v1::Check& header) -> absl::Status {
        if (std::cmp_equal(checks.size(), limit.value_or(50)))
          return absl::OutOfRangeError("enough");
        // A bisection goes back and forth in time.
        if (header.request().repeated_check() != 0 && header.request().repeats().empty())
          return absl::OkStatus();
        ASSIGN_OR_RETURN(checks.emplace_back(), connection.client->GetCheck(header.id()));
        return absl::OkStatus();
      });
  if (!absl::IsOutOfRange(listed)) RETURN_IF_ERROR(listed);
  if (checks.empty())
    return absl::NotFoundError(
        absl::StrCat("no check of the suite '", filter.suite(), "' matches: see 'lockstep list'"));
  std::ranges::reverse(checks);
  context.out << client::Painted(ci::HistoryReport(checks), context.color);
  return 0;
}

}  // namespace

Command HistoryCommand() {
  return {.name = "history",
          .summary = "Print a suite's verdicts over commits, and when each finding came and went",
          .operand = "SUITE",
          .is_paged = true,
          .flags = {kBranchFlag, kRepositoryFlag, kLimitFlag, kDatabaseFlag, kServerFlag},
          .examples = "  lockstep history kernels --branch main\n",
          .run = Run};
}

}  // namespace lockstep::cli
