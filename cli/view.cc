#include <unistd.h>

#include "base/status_macros.h"
#include "cli/opened_check.h"
#include "client/viewer/viewer.h"

namespace lockstep::cli {
namespace {

constexpr uint32_t kMostChecks = 1000;

absl::Status ViewFile(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  client::RunViewer({.list = [&] { return std::vector{opened.check()}; },
                     .check = [&](int64_t) { return opened.check(); },
                     .blob = std::cref(opened),
                     .handle = opened.handle(),
                     .color = context.color},
                    std::max<int64_t>(opened.check().id(), 1));
  return absl::OkStatus();
}

absl::Status ViewService(const Arguments& arguments, const Context& context) {
  // The database is created if it is missing, since the first check may arrive while the viewer is
  // open.
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  v1::Check first;
  if (arguments.operand) {
    ASSIGN_OR_RETURN(first, connection.NamedCheck(arguments));
  }
  const auto list = [&]() -> absl::StatusOr<std::vector<v1::Check>> {
    v1::ListChecksRequest request;
    request.set_page_size(kMostChecks);
    ASSIGN_OR_RETURN(const auto page, connection.server().Call(&v1::CheckService::Stub::ListChecks,
                                                               request, absl::Seconds(5)));
    return std::vector(page.checks().begin(), page.checks().end());
  };
  RETURN_IF_ERROR(list().status());
  client::RunViewer({.list = list,
                     .check = std::bind_front(&client::Client::GetCheck, connection.client.get()),
                     .blob = std::bind_front(&client::Client::ReadBlob, connection.client.get()),
                     .color = context.color},
                    first.id());
  return absl::OkStatus();
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  if (context.output_columns == 0 || isatty(STDIN_FILENO) == 0)
    return absl::FailedPreconditionError(
        "the viewer needs a terminal; 'lockstep list', 'show' and 'diff' print the same");
  RETURN_IF_ERROR(
      (arguments.flags.contains(kFromFileFlag.name) ? ViewFile : ViewService)(arguments, context));
  return 0;
}

}  // namespace

Command ViewCommand() {
  return {.name = "view",
          .summary = "Browse checks, units, stages and diffs in a full-screen viewer",
          .operand = "[ID]",
          .flags = {kFromFileFlag, kDatabaseFlag, kServerFlag},
          .examples =
              "  lockstep view\n  lockstep view last\n  lockstep view --from check.zip\n\nPress ? "
              "for the keys.\n",
          .run = Run};
}

}  // namespace lockstep::cli
