#include "base/status_macros.h"
#include "cli/opened_check.h"
#include "client/report/diff_report.h"

namespace lockstep::cli {
namespace {

constexpr Flag kSideBySideFlag = {"side-by-side", "", "Show the two runs side by side"};
constexpr Flag kWidthFlag = {"width", "N",
                             "The width of --side-by-side (default: the terminal's, or 160)"};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  client::DiffLayout layout{.side_by_side = arguments.flags.contains(kSideBySideFlag.name),
                            .color = context.color};
  ASSIGN_OR_RETURN(const std::optional<int> width, NumberOf(arguments, kWidthFlag, 24));
  if (width || context.output_columns > 0)
    layout.columns = std::min(width.value_or(context.output_columns), 2000);
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  ASSIGN_OR_RETURN(const std::vector<client::StyledLine> lines,
                   client::DiffReport(opened.check(), opened, layout));
  for (const client::StyledLine& line : lines) context.out << client::Rendered(line, context.color);
  return 0;
}

}  // namespace

Command DiffCommand() {
  return {
      .name = "diff",
      .summary = "Print each finding's diff, and the IR before and after its stage",
      .operand = "ID",
      .is_paged = true,
      .flags = {kSideBySideFlag, kWidthFlag, kFromFileFlag, kDatabaseFlag, kServerFlag},
      .examples = "  lockstep diff last\n  lockstep diff 12 --side-by-side\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
