// `lockstep compile`: stands in front of a compiler. It gives exactly what the compiler alone would
// have given on this machine, or else it runs the compiler.
//
// A compile is tried on the server, if there is one, and then here. Either way it runs in a private
// view and changes nothing. Only at the end does the launcher act, in one of two ways: it replays
// the result, or it starts the real compiler. So every doubt can be settled by the second way.

#include "client/launcher/compile.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/checking.h"
#include "cli/connection.h"
#include "client/launcher/coverage.h"
#include "client/launcher/inheritance.h"
#include "client/launcher/marks.h"
#include "client/launcher/placement.h"
#include "client/launcher/replay.h"
#include "client/launcher/sameness.h"
#include "client/options/check_options.h"
#include "client/report/wording.h"
#include "client/transport/variables.h"
#include "proto/compile_command.h"
#include "proto/messages.h"

namespace lockstep::cli {
namespace {

constexpr absl::Duration kLongestConnect = absl::Seconds(10);
constexpr uint32_t kMostRuns = 1000;

class Launcher {
 public:
  Launcher(const Arguments& arguments, const Context& context)
      : arguments_(arguments),
        context_(context),
        typed_(arguments.command.value_or(std::vector<std::string>())) {}

  absl::StatusOr<int> Launch() && {
    RETURN_IF_ERROR(ReadFlags());
    ASSIGN_OR_RETURN(address_, ServerAddress(arguments_, context_));
    if (const absl::StatusOr<std::string> database = DatabasePath(arguments_, context_);
        database.ok())
      marks_ = client::Marks(*database + "-launcher");
    if (typed_.empty()) return Compile();
    // A check of the whole build has to see the real compiler.
    if (!context_.Variable("LOCKSTEP_RUN").empty()) return Become(typed_);
    client::ListDescriptors(request_);
    if (const std::string reason = client::WhyNotRepeatable(request_); !reason.empty())
      return RunUnchecked(reason);
    if (client::IsInSample(request_, percent_)) return Compile();
    if (const absl::Status noted = NoteForCoverage(client::ExpectedOutputs(request_)); !noted.ok())
      WarnOnce(absl::StrCat("not counted, since ", noted.message()));
    return Become(typed_);
  }

 private:
  absl::Status ReadFlags() {
    if (typed_.empty() == !arguments_.operand ||
        (arguments_.operand && !IsSource(*arguments_.operand)))
      return absl::InvalidArgumentError(
          "give a command after --, or one .ll, .bc, .cu, .hip or .sdfg file");
    if (typed_.empty() != arguments_.flags.contains("target"))
      return absl::InvalidArgumentError("a source takes --target, and a command does not");
    uint32_t runs = 0;
    if (arguments_.flags.contains("runs") &&
        (!absl::SimpleAtoi(arguments_.Value("runs"), &runs) || runs < 2 || runs > kMostRuns))
      return absl::InvalidArgumentError("--runs takes a whole number from 2 to 1000");
    const std::string sample = arguments_.Value("sample");
    if (!sample.empty() && !(absl::SimpleAtod(absl::StripSuffix(sample, "%"), &percent_) &&
                             percent_ >= 0 && percent_ <= 100))
      return absl::InvalidArgumentError("--sample takes a number from 0 to 100");
    if (arguments_.flags.contains("allow-gap")) {
      client::CheckOptions options;
      const absl::Status read =
          std::ranges::find(client::AllCheckOptions(), "allow-gap", &client::CheckOption::name)
              ->Set(arguments_.Values("allow-gap"), context_.directory, options);
      if (!read.ok())
        return absl::InvalidArgumentError(absl::StrCat("--allow-gap ", read.message()));
      *request_.mutable_allow_gaps() = options.request.allow_gaps();
    }
    strict_ = arguments_.flags.contains("strict");
    const std::vector<std::string> command =
        client::WithoutCache(typed_, context_.Variable("PATH"), context_.directory);
    request_.mutable_command()->Assign(command.begin(), command.end());
    request_.set_source(arguments_.operand.value_or(""));
    request_.set_target(ValidUtf8(arguments_.Value("target")));
    request_.set_directory(context_.directory);
    request_.set_umask(context_.umask);
    request_.set_runs(runs);
    request_.set_apply_remedies(arguments_.flags.contains("apply-remedies"));
    if (!command.empty())
      compiler_ = FindProgram(command[0], context_.Variable("PATH"), context_.directory);
    return absl::OkStatus();
  }

  void Say(std::string_view text) const {
    context_.err << "lockstep: " + client::OneLine(Secrets(context_.environment).Mask(text)) + "\n"
                 << std::flush;
  }

  void Warn(std::string_view text) const { Say(absl::StrCat("warning: ", text)); }

  // For what would be true of every file of a build.
  void WarnOnce(const std::string& text) const {
    if (marks_.IsNews(address_ + client::TopicOf(text))) Warn(text);
  }

  absl::StatusOr<int> Compile() {
    if (!address_.empty() && !client::BelongsHere(request_, context_.environment)) {
      const absl::StatusOr<std::optional<int>> remote = CompileOnServer();
      if (remote.ok() && *remote) return **remote;
      if (!remote.ok()) {
        const std::string warning =
            absl::StrCat("compiling here, since ", remote.status().message());
        server_is_down_ = IsOutage(remote.status());
        if (!server_is_down_) WarnOnce(warning);
        if (server_is_down_ && marks_.IsNews(OutageMark())) Warn(warning);
        // The user counted on the server's time, so this machine does not spend its own on a check.
        if ((server_is_down_ || absl::IsResourceExhausted(remote.status())) && !strict_ &&
            !request_.apply_remedies() && !typed_.empty()) {
          NoteForCoverage(client::ExpectedOutputs(request_)).IgnoreError();
          return Become(typed_);
        }
      }
    }
    absl::StatusOr<int> local = CompileHere();
    if (local.ok() || typed_.empty() || (strict_ && !compiler_.empty())) return local;
    if (!compiler_.empty()) WarnOnce(absl::StrCat("not checked, since ", local.status().message()));
    NoteForCoverage(client::ExpectedOutputs(request_)).IgnoreError();
    return Become(typed_);
  }

  std::string OutageMark() const { return address_ + " is down"; }

  // Returns only if the program cannot be started.
  int Become(const std::vector<std::string>& command) const {
    execvp(command[0].c_str(), ArgumentPointers(command).data());
    const int error = errno;
    Say(FileError("start", command[0]).message());
    return error == ENOENT ? 127 : 126;
  }

  void NoteUnchecked(const std::string& reason) const {
    if (strict_) {
      Warn(absl::StrCat("not checked, since ", reason));
    } else if (arguments_.flags.contains("verbose")) {
      Say(absl::StrCat("not checked, since ", reason));
    }
    // One with no output to its name is a build system's question to the compiler.
    if (const v1::CompileResult expected = client::ExpectedOutputs(request_);
        !expected.artifacts().empty())
      NoteForCoverage(expected).IgnoreError();
  }

  int RunUnchecked(const std::string& reason) const {
    NoteUnchecked(reason);
    return Become(typed_);
  }

  // A failure is the real compiler's to report: with its colours, its signal and its core file. The
  // private view may also have been the cause.
  absl::StatusOr<int> RunAfterFailure() const {
    const std::vector<char*> words = ArgumentPointers(typed_);
    const pid_t child = fork();
    if (child < 0) return Become(typed_);
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      execvp(words[0], words.data());
      _exit(Become(typed_));
    }
    const int status = Reap(child);
    if (status == 0) NoteUnchecked("it failed in a private view");
    if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
    // The launcher ends by the same signal, and leaves the compiler's core file alone.
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
  }

  // Tells the database that `coverage` will ask about a compile that the database has not seen.
  absl::Status NoteForCoverage(const v1::CompileResult& done) const {
    if (server_is_down_) return absl::OkStatus();
    v1::CompileRequest request = request_;
    const Secrets secrets(context_.environment, typed_);
    for (std::string& word : *request.mutable_command()) word = secrets.Mask(word);
    request.set_skipped(true);
    request.mutable_done_here()->set_verdict(done.verdict());
    *request.mutable_done_here()->mutable_artifacts() = done.artifacts();
    ASSIGN_OR_RETURN(const Connection connection,
                     Connection::Open(arguments_, context_, server::Store::IfMissing::kCreate));
    return connection.server()
        .Call(&v1::CheckService::Stub::Compile, request, kLongestConnect)
        .status();
  }

  // Standard input is looked at only once the compile is known to read it.
  absl::StatusOr<v1::CompileResult> Ask(const Endpoint& server, v1::CompileRequest& request) const {
    const auto ask = [&] {
      return client::RequestCompile(
          server, request, compiler_,
          typed_.empty() ? std::span<const std::string>() : context_.environment);
    };
    ASSIGN_OR_RETURN(v1::CompileResult result, ask());
    if (result.wants_standard_input() && client::PeekAtStandardInput(request)) return ask();
    return result;
  }

  // An error says why the server is of no use. No exit code means that this compile is for this
  // machine to do, and that there is nothing to say about the server.
  absl::StatusOr<std::optional<int>> CompileOnServer() const {
    ASSIGN_OR_RETURN(const Endpoint server, DialServer(address_, context_));
    v1::CompileRequest request = request_;
    std::vector<std::string> named = arguments_.Values("send-env");
    std::error_code error;
    if (std::filesystem::equivalent(context_.Variable("PWD"), context_.directory, error) &&
        context_.Variable("PWD") != context_.directory)
      named.emplace_back("PWD");
    v1::CheckRequest travelling;
    *travelling.mutable_command() = request.command();
    travelling.mutable_environment()->Assign(context_.environment.begin(),
                                             context_.environment.end());
    KeepTravellingVariables(named, travelling);
    *request.mutable_environment() = travelling.environment();
    client::PinCompiler(compiler_, context_.Variable("PATH"), request);
    const absl::StatusOr<v1::CompileResult> result = Ask(server, request);
    if (!IsOutage(result.status())) marks_.Remove(OutageMark());
    RETURN_IF_ERROR(result.status());
    if (compiler_.empty()) {
      // With no compiler here, the worker's is the only one that the user can have meant.
      if (!result->unrepeatable().empty())
        return absl::FailedPreconditionError(result->unrepeatable());
    } else {
      if (!result->unrepeatable().empty()) return std::nullopt;
      std::string difference = client::WhyVariablesDiffer(request, *result, context_.environment);
      if (difference.empty())
        difference =
            client::WhyToolchainDiffers(request, *result, context_.Variable("PATH"), marks_);
      if (!difference.empty()) return absl::FailedPreconditionError(difference);
      if (result->exit_code() != 0) return std::nullopt;
    }
    return Conclude(server, request, *result);
  }

  absl::StatusOr<int> CompileHere() const {
    ASSIGN_OR_RETURN(const Connection connection,
                     Connection::OpenOwn(arguments_, context_, server::Store::IfMissing::kCreate));
    v1::CompileRequest request = request_;
    request.set_in_place(true);
    for (const std::string& variable : context_.environment) {
      if (!client::IsFleetingVariable(variable)) {
        request.add_environment(variable);
      } else if (!typed_.empty()) {
        request.add_unkeyed_environment(variable);
      }
    }
    // Hosts may share a home, and with it this cache.
    if (client::BelongsHere(request, context_.environment))
      request.add_helpers(absl::StrCat(kMachineVariable, "=", DescribeMachine()));
    client::PinCompiler(compiler_, context_.Variable("PATH"), request);
    ASSIGN_OR_RETURN(const v1::CompileResult result, Ask(connection.server(), request));
    if (!result.unrepeatable().empty()) return RunUnchecked(result.unrepeatable());
    if (result.exit_code() != 0 && !typed_.empty()) return RunAfterFailure();
    if (!address_.empty() && result.check() != 0) NoteForCoverage(result).IgnoreError();
    return Conclude(connection.server(), request, result);
  }

  absl::StatusOr<int> Conclude(const Endpoint& server, const v1::CompileRequest& request,
                               const v1::CompileResult& result) const {
    const bool gave_nothing =
        result.check() == 0 && result.verdict() == v1::Check::NOTHING_COMPARED;
    const bool is_doubtful =
        result.exit_code() == 0 && !gave_nothing && result.verdict() != v1::Check::DETERMINISTIC;
    const bool fails = is_doubtful && strict_;
    const std::string why_run =
        fails || compiler_.empty() ? "" : client::WhyNotReplayable(request, result);
    if (why_run.empty()) {
      ASSIGN_OR_RETURN(const auto messages, client::ReadMessages(server, result));
      if (!fails) RETURN_IF_ERROR(client::WriteArtifacts(server, request, result));
      client::ConsumeStandardInput(result.standard_input_used());
      context_.out << messages[0] << std::flush;
      context_.err << messages[1];
      if (!context_.out) {
        Say(FileError("write", "standard output").message());
        return 1;
      }
    }
    if (gave_nothing && strict_) Warn("not checked, since it wrote nothing");
    if (strict_ && !is_doubtful && !result.uncacheable().empty())
      Warn(absl::StrCat("not cached, since ", result.uncacheable()));
    if (arguments_.flags.contains("verbose"))
      Say(Outcome(result) + (why_run.empty() ? "" : "; running the compiler, since " + why_run));
    if (is_doubtful) Say(absl::StrCat(strict_ ? "error: " : "warning: ", Doubt(request, result)));
    if (why_run.empty()) return fails ? 1 : result.exit_code();

    std::vector<std::string> command = typed_;
    command.insert(command.end(), result.remedy_arguments().begin(),
                   result.remedy_arguments().end());
    for (const std::string& variable : result.remedy_environment())
      putenv(strdup(variable.c_str()));
    return Become(command);
  }

  // Why a compile that succeeded did not pass, and what to type next.
  std::string Doubt(const v1::CompileRequest& request, const v1::CompileResult& result) const {
    const bool varies = result.verdict() == v1::Check::NONDETERMINISTIC;
    std::vector<std::string> next = {"lockstep", varies ? "explain" : "show",
                                     absl::StrCat(result.check())};
    if (request.in_place() && !address_.empty())
      next.insert(next.end(), {"--db", DatabasePath(arguments_, context_).value_or("")});
    const std::string see = "; see: " + ShellQuote(next);
    if (result.gaps().empty())
      return absl::StrCat(varies ? "NONDETERMINISTIC: " : "not checked: ", result.summary(), see);
    std::string missed;
    std::string flags;
    for (const v1::Gap& gap : result.gaps()) {
      absl::StrAppend(&missed, missed.empty() ? "" : ", and ", gap.what());
      const std::string flag = " --allow-gap " + GapName(gap.kind());
      if (flags.find(flag) == std::string::npos) flags += flag;
    }
    return absl::StrCat("INCOMPLETE: ", missed, "; to accept that, add", flags, see);
  }

  static std::string Outcome(const v1::CompileResult& result) {
    std::string text = client::VerdictName(result.verdict());
    if (result.entry() != 0) text += ", from the cache";
    if (!result.uncacheable().empty()) text += ", not cached";
    if (!result.remedy().empty()) text += ", with the remedy: " + result.remedy();
    return result.check() != 0 ? absl::StrCat(text, " (check ", result.check(), ")") : text;
  }

  const Arguments& arguments_;
  const Context& context_;
  const std::vector<std::string> typed_;
  // Empty if there is no server.
  std::string address_;
  v1::CompileRequest request_;
  // Where the command's program lies on this machine. Empty if nowhere.
  std::string compiler_;
  client::Marks marks_;
  bool server_is_down_ = false;
  double percent_ = 100;
  bool strict_ = false;
};

absl::StatusOr<int> Run(const Arguments& arguments, const Context& context) {
  return Launcher(arguments, context).Launch();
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
                {"target", "ARCH", "For a source: cpu, or such as sm_90 or gfx942"},
                {"send-env", "NAME", "Send this variable to a server too", true},
                {"verbose", "", "Print the verdict of each compile"},
                kDatabaseFlag,
                kServerFlag},
      .examples =
          "  lockstep compile --apply-remedies -- nvcc -c a.cu -o a.o\n"
          "  lockstep compile --target sm_90 stencil.sdfg\n"
          "  cmake -DCMAKE_CXX_COMPILER_LAUNCHER='lockstep;compile;--' ..\n\n"
          "The exit code is the compiler's, or 1 if --strict fails it.\n",
      .run = Run,
  };
}

}  // namespace lockstep::cli
