#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "cli/checking.h"
#include "cli/opened_check.h"
#include "client/report/comparison_report.h"
#include "client/report/json_report.h"
#include "client/report/styled_text.h"
#include "client/report/wording.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"

namespace lockstep::cli {
namespace {

struct Compared {
  v1::Comparison comparison;
  // One of the checks has a gap that could hide a difference.
  bool is_incomplete = false;
};

bool IsId(const std::string& word) {
  return word == "last" || std::ranges::all_of(word, absl::ascii_isdigit);
}

absl::StatusOr<Compared> CompareOnService(const Arguments& arguments, const Context& context,
                                          uint64_t ulp) {
  v1::CompareChecksRequest request;
  ASSIGN_OR_RETURN(const int64_t first, ParseCheckId(arguments.operand));
  ASSIGN_OR_RETURN(const int64_t second, ParseCheckId(arguments.second_operand));
  request.set_first(first);
  request.set_second(second);
  request.set_ulp(ulp);
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kReadAsEmpty));
  Compared compared;
  ASSIGN_OR_RETURN(compared.comparison,
                   connection.server().Call(&v1::CheckService::Stub::CompareChecks, request));
  for (const int64_t id : {compared.comparison.first(), compared.comparison.second()}) {
    ASSIGN_OR_RETURN(const v1::Check check, connection.client->GetCheck(id));
    compared.is_incomplete |= client::HasBlockingGap(check);
  }
  return compared;
}

absl::StatusOr<OpenedCheck> OpenOperand(const std::string& word, Arguments arguments,
                                        const Context& context) {
  if (!IsId(word)) return OpenedCheck::Load(word, context);
  arguments.operand = word;
  return OpenedCheck::Open(arguments, context);
}

// Each operand is a check's id, an export file or a plain path. Two ids are compared by the
// service. Two paths are compared as files or folders, unless the first is an export.
absl::StatusOr<Compared> Compare(const Arguments& arguments, const Context& context, uint64_t ulp) {
  const std::string first = arguments.operand.value_or("");
  const std::string second = arguments.second_operand.value_or("");
  if (second.empty() || (IsId(first) && IsId(second)))
    return CompareOnService(arguments, context, ulp);
  const absl::StatusOr<OpenedCheck> one = OpenOperand(first, arguments, context);
  Compared compared;
  if (!one.ok() && !IsId(first) && !IsId(second)) {
    ASSIGN_OR_RETURN(compared.comparison,
                     engine::ComparePaths(AbsolutePath(first, context.directory),
                                          AbsolutePath(second, context.directory), ulp,
                                          context.Variable("PATH")));
    return compared;
  }
  RETURN_IF_ERROR(one.status());
  ASSIGN_OR_RETURN(const OpenedCheck other, OpenOperand(second, arguments, context));
  const auto read_blob = [&](const std::string& blob) {
    absl::StatusOr<std::string> content = (*one)(blob);
    return content.ok() ? content : other(blob);
  };
  ASSIGN_OR_RETURN(compared.comparison,
                   engine::CompareChecks(one->check(), other.check(), ulp, read_blob));
  compared.is_incomplete =
      client::HasBlockingGap(one->check()) || client::HasBlockingGap(other.check());
  return compared;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  client::CheckOptions options;
  RETURN_IF_ERROR(ApplyCheckFlags(arguments, context, options));
  Destinations destinations(arguments, context);
  RETURN_IF_ERROR(AddReports(options, destinations));
  ASSIGN_OR_RETURN(Compared compared, Compare(arguments, context, options.request.ulp()));
  MaskSecrets(Secrets(context.environment), compared.comparison);
  const auto& [comparison, is_incomplete] = compared;
  if (!options.json.empty()) {
    ASSIGN_OR_RETURN(const std::string json, client::JsonReport(comparison));
    RETURN_IF_ERROR(destinations.Write(options.json, json));
  }
  const bool uses_stderr = destinations.takes_standard_output();
  (uses_stderr ? context.err : context.out) << client::Painted(
      client::ComparisonReport(comparison, is_incomplete), context.color && !uses_stderr);
  if (!comparison.agree()) return 1;
  return is_incomplete ? client::ExitCode(v1::Check::INCOMPLETE) : 0;
}

}  // namespace

Command CompareCommand() {
  return {
      .name = "compare",
      .summary = "Say what changed between two checks, or two files or folders",
      .operand = "ID ID | PATH PATH",
      .takes_two = true,
      .is_paged = true,
      .flags = CheckFlags({"ulp", "json"}),
      .examples =
          "  lockstep compare 12 last\n  lockstep compare 12 exported.zip --ulp 4\n"
          "  lockstep compare old/kernels.whl new/kernels.whl\n\n"
          "Exit code: 0 if they agree, 1 if they differ, 2 for an error, 3 if a gap could hide a "
          "difference.\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
