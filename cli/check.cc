#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/bisect.h"
#include "cli/checking.h"
#include "cli/input.h"
#include "cli/interrupts.h"
#include "cli/opened_check.h"
#include "client/options/suite.h"
#include "client/report/saved_outputs.h"
#include "compiler_core/engine.h"
#include "proto/masking.h"
#include "proto/messages.h"

namespace lockstep::cli {
namespace {

constexpr std::string_view kExamples = R"(  lockstep check -- nvcc -c saxpy.cu -o saxpy.o
  lockstep check --vary all,-path --output 'build/*.o' -- make -j4
  lockstep check --output - -- opt -O2 -S input.ll
  lockstep check --sources-only --budget 55m -- pytest -n 8 tests/
  lockstep check --target sm_90 --target gfx942 --save binaries kernel.cu
  lockstep check --junit report.xml kernels      (a suite in lockstep.toml)
  git bisect run lockstep check --bisect 12

Exit code: 0 deterministic, 1 runs or targets differ, 2 compile failed or error,
3 nothing or not everything compared.
)";

constexpr Flag kDetachFlag = {"detach", "", "Print the id once a server has it; see 'wait'"};
constexpr Flag kRecordFlag = {"record-to", "ADDRESS",
                              "Run here, and store the result on this server too"};

absl::Status ChooseCommand(const Arguments& arguments, const Context& context,
                           client::CheckOptions& options) {
  if (arguments.operand && arguments.command) {
    return absl::InvalidArgumentError(
        absl::StrCat("give a suite or a command, not both: '", *arguments.operand,
                     "' stands before --; --output and --ignore take one quoted glob each"));
  }
  if (arguments.operand && IsSource(*arguments.operand)) {
    options.request.set_source(*arguments.operand);
    options.request.set_directory(context.directory);
    return absl::OkStatus();
  }
  if (arguments.operand) {
    ASSIGN_OR_RETURN(options, client::LoadSuite(*arguments.operand, context.directory));
    return absl::OkStatus();
  }
  if (!arguments.command || arguments.command->empty()) {
    return absl::InvalidArgumentError(
        "nothing to check: give a command after --, as in 'lockstep check -- make', or a suite");
  }
  options.request.mutable_command()->Assign(arguments.command->begin(), arguments.command->end());
  options.request.set_directory(context.directory);
  return absl::OkStatus();
}

absl::Status Record(const v1::Check& check, const client::Client& own, const client::Client& server,
                    const Context& context) {
  std::map<std::string, std::string> parts = {{"", check.SerializeAsString()}};
  for (const std::string& id : BlobsOf(check)) {
    ASSIGN_OR_RETURN(parts[id], own.ReadBlob(id));
  }
  const absl::StatusOr<int64_t> id = server.ImportCheck(parts);
  if (!id.ok()) {
    return {id.status().code(),
            absl::StrCat("check ", check.id(), " is stored only here: ", id.status().message())};
  }
  context.err << Printable(
      absl::StrCat("lockstep: ", server.server().name, " has it as check ", *id, "\n"));
  return absl::OkStatus();
}

// The service has the outputs only with their secrets masked, and the user is to get the real ones.
absl::Status Save(v1::Check check, const client::Client& client,
                  const client::CheckOptions& options) {
  const Secrets secrets = SecretsOf(options.request);
  RestoreSecrets(secrets, check).IgnoreError();
  const auto read = [&](const v1::Output& output) -> absl::StatusOr<std::string> {
    const auto is_real = [&](const std::string& content) {
      return engine::OutputDigest(content) == output.digest();
    };
    ASSIGN_OR_RETURN(std::string content, client.ReadBlob(output.blob()));
    if (!is_real(content)) content = secrets.RestoreFile(std::move(content));
    if (is_real(content)) return content;
    return absl::DataLossError(
        absl::StrCat("cannot save ", output.path(), ": it holds a secret that is not set here"));
  };
  return client::SaveOutputs(check, read, options.save);
}

// A failure to save the outputs, or to record it elsewhere, does not lose the verdict.
absl::StatusOr<v1::Check> Perform(const client::CheckOptions& options, const Arguments& arguments,
                                  const Context& context, absl::Status& afterwards) {
  if (!options.save.empty()) RETURN_IF_ERROR(client::ProbeFolder(options.save));
  const std::string record_to = arguments.Value(kRecordFlag.name);
  if (!record_to.empty()) RETURN_IF_ERROR(Address::Parse(record_to).status());
  const Interrupts interrupts;  // Outlasts the connection, whose end waits for the clean-up.
  const auto open = record_to.empty() ? Connection::Open : Connection::OpenOwn;
  ASSIGN_OR_RETURN(const Connection connection,
                   open(arguments, context, server::Store::IfMissing::kCreate));
  ASSIGN_OR_RETURN(v1::Check check,
                   PerformCheck(connection, options, context, interrupts.raised()));
  if (!options.save.empty()) afterwards = Save(check, *connection.client, options);
  if (!record_to.empty()) {
    Interrupts::NothingToCleanUp();
    const absl::StatusOr<Endpoint> server = DialServer(record_to, context);
    afterwards.Update(server.ok()
                          ? Record(check, *connection.client, client::Client(*server), context)
                          : server.status());
  }
  return check;
}

absl::StatusOr<int> Detach(client::CheckOptions options, const Arguments& arguments,
                           const Context& context) {
  ASSIGN_OR_RETURN(const std::string address, ServerAddress(arguments, context));
  if (address.empty() || arguments.flags.contains(kRecordFlag.name))
    return absl::InvalidArgumentError("--detach takes --server, and no --record-to");
  for (const char* flag : {"json", "junit", "sarif", "markdown", "save"}) {
    if (arguments.flags.contains(flag))
      return absl::InvalidArgumentError(absl::StrCat(
          "--detach leaves before there is anything for --", flag, ": see 'lockstep wait'"));
  }
  const Interrupts interrupts;
  ASSIGN_OR_RETURN(const Connection connection,
                   Connection::Open(arguments, context, server::Store::IfMissing::kCreate));
  OfferInput(context, options.request);
  ASSIGN_OR_RETURN(const int64_t id,
                   SubmitCheck(connection, options, context, interrupts.raised()));
  context.out << id << "\n";
  return 0;
}

// Stands in for a check that gave no result, so that no report of an earlier one is left in place.
v1::Check Refusal(const v1::CheckRequest& request, const absl::Status& reason) {
  v1::Check check;
  check.set_verdict(v1::Check::ERROR);
  check.set_summary(ValidUtf8(reason.message()));
  for (const std::string& word : request.command()) check.add_command(ValidUtf8(word));
  check.set_directory(ValidUtf8(request.directory()));
  check.set_suite(request.suite());
  PrepareForStorage(request, check);
  return check;
}

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  client::CheckOptions options;
  absl::Status usage = ChooseCommand(arguments, context, options);
  if (arguments.flags.contains(kBisectFlag.name)) {
    for (const std::string_view flag : {kDetachFlag.name, kRecordFlag.name, {"save"}}) {
      if (arguments.flags.contains(flag))
        return absl::InvalidArgumentError(absl::StrCat("--bisect takes no --", flag));
    }
    // A suite may be missing from one commit, but a wrong command line is wrong in all.
    if (arguments.command) RETURN_IF_ERROR(usage);
    if (!arguments.operand && !arguments.command) return Bisect(std::nullopt, arguments, context);
    return Bisect(usage.ok() ? absl::StatusOr<client::CheckOptions>(options) : usage, arguments,
                  context);
  }
  if (arguments.flags.contains(kFindingFlag.name))
    usage.Update(absl::InvalidArgumentError("--finding goes with --bisect"));
  usage.Update(ApplyCheckFlags(arguments, context, options));
  if (arguments.flags.contains(kRecordFlag.name) && arguments.flags.contains(kServerFlag.name))
    usage.Update(absl::InvalidArgumentError("give --server or --record-to, not both"));
  if (arguments.flags.contains(kDetachFlag.name))
    return usage.ok() ? Detach(options, arguments, context) : usage;
  Destinations destinations(arguments, context);
  usage.Update(AddReports(options, destinations));
  absl::Status afterwards;
  const absl::StatusOr<v1::Check> check =
      usage.ok() ? Perform(options, arguments, context, afterwards) : usage;
  if (check.ok()) {
    absl::StatusOr<int> exit_code = Conclude(*check, options, destinations, context);
    RETURN_IF_ERROR(afterwards);
    return exit_code;
  }
  WriteReports(Refusal(options.request, check.status()), options, destinations).IgnoreError();
  return check.status();
}

}  // namespace

Command CheckCommand() {
  std::vector<Flag> flags = CheckFlags();
  flags.insert(flags.end(), {kDetachFlag, kRecordFlag, kBisectFlag, kFindingFlag});
  return {
      .name = "check",
      .summary = "Run a command several times, compare what it makes, and explain any difference",
      .operand = "(-- COMMAND... | SUITE | SOURCE)",
      .takes_command = true,
      .flags = std::move(flags),
      .examples = kExamples,
      .run = Run,
  };
}

}  // namespace lockstep::cli
