#include "ci/history.h"

#include "base/status_macros.h"
#include "base/text.h"
#include "cli/opened_check.h"
#include "client/actions/history.h"
#include "client/report/styled_text.h"

namespace lockstep::cli {
namespace {

constexpr Flag kBranchFlag = {"branch", "NAME", "Only the checks of this branch"};
constexpr Flag kRepositoryFlag = {"repository", "NAME",
                                  "Only checks of this repository, such as github.com/owner/name"};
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
  ASSIGN_OR_RETURN(const std::vector<v1::Check> checks,
                   client::SuiteHistory(*connection.client, filter, limit.value_or(50)));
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
