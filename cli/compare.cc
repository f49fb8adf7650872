#include "base/status_macros.h"
#include "cli/checking.h"
#include "client/comparison_report.h"
#include "client/json_report.h"

namespace lockstep {
namespace {

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  CheckOptions options;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  v1::CompareChecksRequest request;
  ASSIGN_OR_RETURN(const int64_t first, ParseCheckId(arguments.operand));
  ASSIGN_OR_RETURN(const int64_t second, ParseCheckId(arguments.second_operand));
  request.set_first(first);
  request.set_second(second);
  request.set_ulp(options.request.ulp());
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, Store::IfMissing::kReadAsEmpty));
  ASSIGN_OR_RETURN(const v1::Comparison comparison, connection.client->CompareChecks(request));
  if (!options.json.empty()) {
    ASSIGN_OR_RETURN(const std::string json, JsonReport(comparison));
    RETURN_IF_ERROR(destinations.Write(options.json, json));
  }
  (destinations.takes_standard_output() ? context.err : context.out)
      << ComparisonReport(comparison);
  return comparison.agree() ? 0 : 1;
}

}  // namespace

Command CompareCommand() {
  return {
      .name = "compare",
      .summary = "Say whether two checks gave the same bits, and if not, where and in what setting",
      .operand = "ID ID",
      .takes_two = true,
      .flags = CheckFlags({"ulp", "json"}),
      .examples =
          "  lockstep compare 12 last\n  lockstep compare 12 14 --ulp 4\n\n"
          "Exit code: 0 if they agree, 1 if they differ, 2 for an error.\n",
      .run = Run,
  };
}

}  // namespace lockstep
