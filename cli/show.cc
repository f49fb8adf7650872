#include "base/status_macros.h"
#include "cli/checking.h"
#include "cli/opened_check.h"
#include "client/report/stage_report.h"
#include "client/report/text_report.h"

namespace lockstep::cli {
namespace {

constexpr Flag kStagesFlag = {"stages", "",
                              "Draw each unit's passes, and mark where the runs diverge"};
constexpr Flag kAllFlag = {"all", "", "Like --stages, with no stages folded away"};
constexpr Flag kRunFlag = {"run", "N",
                           "Like --stages, for this run (from 0) instead of each target's first"};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  client::CheckOptions options;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  ASSIGN_OR_RETURN(const std::optional<int> run, NumberOf(arguments, kRunFlag, 0));
  const bool folds = !arguments.flags.contains(kAllFlag.name);
  const bool stages = arguments.flags.contains(kStagesFlag.name) || run || !folds;
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  if (stages && destinations.takes_standard_output())
    return absl::InvalidArgumentError("--stages and a report cannot both go to standard output");
  ASSIGN_OR_RETURN(const OpenedCheck opened, OpenedCheck::Open(arguments, context));
  RETURN_IF_ERROR(WriteReports(opened.check(), options, destinations));
  if (!destinations.takes_standard_output())
    context.out << client::Painted(
        client::TextReport(opened.check(), client::Occasion::kFromHistory, opened.handle()),
        context.color);
  if (stages) {
    ASSIGN_OR_RETURN(const std::vector<client::StageTable> tables,
                     client::ReadStageTables(opened.check(), opened, run.value_or(-1)));
    client::WriteStageReport(tables, folds, context.color, context.out);
  }
  return 0;
}

}  // namespace

Command ShowCommand() {
  std::vector<Flag> flags = CheckFlags({"json", "junit", "sarif", "markdown"});
  flags.insert(flags.begin(), {kStagesFlag, kAllFlag, kRunFlag, kFromFileFlag});
  return {
      .name = "show",
      .summary = "Print a stored check's report",
      .operand = "ID",
      .is_paged = true,
      .flags = std::move(flags),
      .examples =
          "  lockstep show last\n  lockstep show 12 --stages\n  lockstep show --from check.zip "
          "--json -\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
