#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "cli/connection.h"
#include "client/launcher/launcher.h"
#include "client/options/check_options.h"

namespace lockstep::cli {
namespace {

constexpr uint32_t kMostRuns = 1000;

absl::StatusOr<client::LaunchOptions> OptionsOf(const Arguments& arguments,
                                                const Context& context) {
  client::LaunchOptions options{.command = arguments.command.value_or(std::vector<std::string>()),
                                .strict = arguments.flags.contains("strict"),
                                .verbose = arguments.flags.contains("verbose"),
                                .variables = arguments.Values("send-env")};
  if (options.command.empty() == !arguments.operand ||
      (arguments.operand && !IsSource(*arguments.operand)))
    return absl::InvalidArgumentError(
        "give a command after --, or one source file that has a built-in pipeline: see --help");
  if (options.command.empty() != arguments.flags.contains("target"))
    return absl::InvalidArgumentError(
        "--target is required with a source file, and not allowed with a command");
  uint32_t runs = 0;
  if (arguments.flags.contains("runs") &&
      (!absl::SimpleAtoi(arguments.Value("runs"), &runs) || runs < 2 || runs > kMostRuns))
    return absl::InvalidArgumentError("--runs takes a whole number from 2 to 1000");
  const std::string sample = arguments.Value("sample");
  if (!sample.empty() &&
      !(absl::SimpleAtod(absl::StripSuffix(sample, "%"), &options.sample_percent) &&
        options.sample_percent >= 0 && options.sample_percent <= 100))
    return absl::InvalidArgumentError("--sample takes a number from 0 to 100");
  if (arguments.flags.contains("allow-gap")) {
    client::CheckOptions parsed;
    const absl::Status read =
        std::ranges::find(client::AllCheckOptions(), "allow-gap", &client::CheckOption::name)
            ->Set(arguments.Values("allow-gap"), context.directory, parsed);
    if (!read.ok()) return absl::InvalidArgumentError(absl::StrCat("--allow-gap ", read.message()));
    *options.request.mutable_allow_gaps() = parsed.request.allow_gaps();
  }
  options.request.set_source(arguments.operand.value_or(""));
  options.request.set_target(ValidUtf8(arguments.Value("target")));
  options.request.set_runs(runs);
  options.request.set_apply_remedies(arguments.flags.contains("apply-remedies"));
  ASSIGN_OR_RETURN(options.server, ServerAddress(arguments, context));
  options.database = DatabasePath(arguments, context).value_or("");
  return options;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  ASSIGN_OR_RETURN(client::LaunchOptions options, OptionsOf(arguments, context));
  options.start_local_service = [&]() -> absl::StatusOr<std::shared_ptr<const client::Client>> {
    ASSIGN_OR_RETURN(Connection own,
                     Connection::OpenOwn(arguments, context, server::Store::IfMissing::kCreate));
    // The pointer to the client owns the whole connection.
    const auto owner = std::make_shared<Connection>(std::move(own));
    return std::shared_ptr<const client::Client>(owner, owner->client.get());
  };
  return client::Launch(options, context);
}

}  // namespace

Command CompileCommand() {
  return {
      .name = "compile",
      .summary =
          "Compile as the compiler would, check the result, and cache it if it is deterministic",
      .operand = "(-- COMMAND... | --target ARCH SOURCE)",
      .takes_command = true,
      .flags = {{"strict", "", "Fail, and write nothing, unless it is deterministic"},
                {"apply-remedies", "", "Add flags that are shown to make it deterministic"},
                {"allow-gap", "KIND", "Pass in spite of this kind of gap", true},
                {"sample", "PERCENT", "Check only this share of all commands; see 'coverage'"},
                {"runs", "N", "Runs to compare (default: 2)"},
                {"target", "ARCH", "The target for a source file, such as cpu, sm_90 or gfx942"},
                {"send-env", "NAME", "Send this variable to a server too", true},
                {"verbose", "", "Print the verdict of each compile"},
                kDatabaseFlag,
                kServerFlag},
      .examples =
          "  lockstep compile --apply-remedies -- nvcc -c a.cu -o a.o\n"
          "  lockstep compile --target sm_90 stencil.sdfg\n"
          "  cmake -DCMAKE_CXX_COMPILER_LAUNCHER='lockstep;compile;--' ..\n\n"
          "A SOURCE is a .ll, .bc, .cu, .hip or .sdfg file.\n"
          "The exit code is the compiler's, or 1 if --strict fails it.\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
