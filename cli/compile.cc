#include "client/compile/compile.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/connection.h"
#include "client/compile/placement.h"
#include "client/remote/variables.h"
#include "client/wording.h"

namespace lockstep {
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
    // A check of the whole build has to see the real compiler.
    if (!context_.Variable("LOCKSTEP_RUN").empty() && !typed_.empty()) return RunAsTyped();
    if (const std::string reason = WhyNotRepeatable(request_); !reason.empty() && !typed_.empty()) {
      if (strict_) Warn(absl::StrCat("not checked, since ", reason));
      return RunAsTyped();
    }
    if (!typed_.empty() && !IsInSample(request_, percent_)) {
      if (const absl::Status noted = NoteSkipped(); !noted.ok())
        Warn(absl::StrCat("not counted, since ", noted.message()));
      return RunAsTyped();
    }
    if (!address_.empty() && !BelongsHere(request_, context_.environment)) {
      absl::StatusOr<int> remote = CompileOnServer();
      if (remote.ok()) return remote;
      Warn(absl::StrCat("compiling here, since ", remote.status().message()));
      if (!IsOutage(remote.status())) NoteSkipped().IgnoreError();
      if (!strict_ && !request_.apply_remedies() && !typed_.empty()) return RunAsTyped();
    }
    absl::StatusOr<int> local = CompileHere();
    if (local.ok() || typed_.empty() || (strict_ && !compiler_.empty())) return local;
    if (!compiler_.empty()) Warn(absl::StrCat("not checked, since ", local.status().message()));
    NoteSkipped().IgnoreError();
    return RunAsTyped();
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
    strict_ = arguments_.flags.contains("strict");
    const std::vector<std::string> command =
        WithoutCache(typed_, context_.Variable("PATH"), context_.directory);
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

  void Warn(std::string_view text) const {
    context_.err << "lockstep: warning: " + OneLine(text) + "\n" << std::flush;
  }

  absl::StatusOr<int> RunAsTyped() const {
    execvp(typed_[0].c_str(), ArgumentPointers(typed_).data());
    const int error = errno;
    context_.err << "lockstep: " + OneLine(FileError("start", typed_[0]).message()) + "\n";
    return error == ENOENT ? 127 : 126;
  }

  absl::Status NoteSkipped() const {
    v1::CompileRequest request = request_;
    request.set_skipped(true);
    ASSIGN_OR_RETURN(const Connection connection,
                     Connection::Open(arguments_, context_, Store::IfMissing::kCreate));
    return connection.server()
        .Call(&v1::CheckService::Stub::Compile, request, kLongestConnect)
        .status();
  }

  absl::StatusOr<int> CompileOnServer() const {
    ASSIGN_OR_RETURN(const Endpoint server, DialServer(address_, context_));
    v1::CompileRequest request = request_;
    std::vector<std::string> named = arguments_.Values("send-env");
    std::error_code error;
    if (std::filesystem::equivalent(context_.Variable("PWD"), context_.directory, error) &&
        context_.Variable("PWD") != context_.directory)
      named.emplace_back("PWD");
    for (std::string& variable : TravellingVariables(context_.environment, named))
      request.add_environment(std::move(variable));
    PinCompiler(compiler_, context_.Variable("PATH"), request);
    ASSIGN_OR_RETURN(const v1::CompileResult result, RequestCompile(server, request, compiler_));
    // It may have failed for want of something that only this machine has, such as a system header.
    if (result.exit_code() != 0 && !compiler_.empty()) return FailHere(result.exit_code());
    return Conclude(server, request, result);
  }

  // The diagnostics are then those of this machine's compiler. If it succeeds, that is news.
  absl::StatusOr<int> FailHere(int remote_code) const {
    absl::StatusOr<int> local = CompileHere();
    if (!local.ok()) {
      Warn(absl::StrCat("it failed on the server's worker, and is not checked here, since ",
                        local.status().message()));
      return strict_ ? remote_code : RunAsTyped();
    }
    if (*local == 0) Warn("compiled here, since it failed on the server's worker");
    return local;
  }

  absl::StatusOr<int> CompileHere() const {
    ASSIGN_OR_RETURN(const Connection connection,
                     Connection::OpenOwn(arguments_, context_, Store::IfMissing::kCreate));
    v1::CompileRequest request = request_;
    request.set_in_place(true);
    for (std::string& variable : SteadyVariables(context_.environment))
      request.add_environment(std::move(variable));
    // Hosts may share a home, and with it this cache.
    if (utsname system{}; BelongsHere(request, context_.environment) && uname(&system) == 0)
      request.add_environment(absl::StrCat("LOCKSTEP_HOST=", system.nodename));
    PinCompiler(compiler_, context_.Variable("PATH"), request);
    ASSIGN_OR_RETURN(const v1::CompileResult result,
                     RequestCompile(connection.server(), request, compiler_));
    return Conclude(connection.server(), request, result);
  }

  absl::StatusOr<int> Conclude(const Endpoint& server, const v1::CompileRequest& request,
                               const v1::CompileResult& result) const {
    const bool gave_nothing =
        result.artifacts().empty() && result.verdict() == v1::Check::NOTHING_COMPARED;
    const bool is_doubtful =
        result.exit_code() == 0 && !gave_nothing && result.verdict() != v1::Check::DETERMINISTIC;
    ASSIGN_OR_RETURN(const auto messages, ReadMessages(server, result));
    if (!(is_doubtful && strict_)) RETURN_IF_ERROR(WriteArtifacts(server, request, result));
    context_.out << messages[0];
    context_.err << messages[1];
    if (gave_nothing && strict_) Warn("not checked, since it wrote nothing");
    if (strict_ && !result.uncacheable().empty())
      Warn(absl::StrCat("not cached, since ", result.uncacheable()));
    if (arguments_.flags.contains("verbose"))
      context_.err << "lockstep: " + OneLine(Outcome(result)) + "\n";
    if (!is_doubtful) return result.exit_code();

    const bool varies = result.verdict() == v1::Check::NONDETERMINISTIC;
    std::vector<std::string> next = {"lockstep", varies ? "explain" : "show",
                                     absl::StrCat(result.check())};
    if (request.in_place() && !address_.empty())
      next.insert(next.end(), {"--db", DatabasePath(arguments_, context_).value_or("")});
    context_.err << absl::StrCat(
        "lockstep: ", strict_ ? "error: " : "warning: ",
        varies ? "NONDETERMINISTIC: " : "not checked: ",
        OneLine(absl::StrCat(result.summary(), "; see: ", ShellQuote(next))), "\n");
    return strict_ ? 1 : 0;
  }

  static std::string Outcome(const v1::CompileResult& result) {
    std::string text = VerdictName(result.verdict());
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

}  // namespace lockstep
