#include "client/launcher/launcher.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "client/launcher/compile.h"
#include "client/launcher/coverage.h"
#include "client/launcher/fact_cache.h"
#include "client/launcher/inheritance.h"
#include "client/launcher/placement.h"
#include "client/launcher/receipts.h"
#include "client/launcher/replay.h"
#include "client/launcher/sameness.h"
#include "client/report/wording.h"
#include "client/transport/dial.h"
#include "client/transport/variables.h"
#include "proto/compile_command.h"
#include "proto/messages.h"

namespace lockstep::client {
namespace {

constexpr absl::Duration kRecordTimeout = absl::Seconds(10);

class Launcher {
 public:
  Launcher(const LaunchOptions& options, const Caller& caller)
      : options_(options),
        caller_(caller),
        request_(options.request),
        facts_(options.database.empty() ? "" : options.database + "-launcher") {
    const std::vector<std::string> command =
        WithoutCompilerCache(options.command, caller.Variable("PATH"), caller.directory);
    request_.mutable_command()->Assign(command.begin(), command.end());
    request_.set_directory(caller.directory);
    request_.set_umask(caller.umask);
    if (!command.empty())
      compiler_ = FindProgram(command[0], caller.Variable("PATH"), caller.directory);
  }

  absl::StatusOr<int> Run() && {
    if (options_.command.empty()) return Compile();
    // This build is itself a run of `lockstep check`, which has to see the real compiler.
    if (!caller_.Variable("LOCKSTEP_RUN").empty()) return Exec(options_.command);
    if (!options_.database.empty()) WithdrawReceipts(options_.database, request_);
    const std::string typed =
        FindProgram(options_.command[0], caller_.Variable("PATH"), caller_.directory);
    if (const std::string reason = WhyCacheIsNeeded(typed, caller_.environment); !reason.empty())
      return RunUnchecked(reason);
    ListDescriptors(request_);
    if (const std::string reason = WhyNotRepeatable(request_); !reason.empty())
      return RunUnchecked(reason);
    if (IsInSample(request_, options_.sample_percent)) return Compile();
    if (const absl::Status noted = NoteForCoverage(ExpectedOutputs(request_)); !noted.ok())
      WarnOnce(absl::StrCat("not counted, since ", noted.message()));
    return Exec(options_.command);
  }

 private:
  std::string Line(std::string_view text) const {
    return "lockstep: " + OneLine(Secrets(caller_.environment).Mask(text)) + "\n";
  }

  void Say(std::string_view text) const { caller_.err << Line(text) << std::flush; }

  void Warn(std::string_view text) const { Say(absl::StrCat("warning: ", text)); }

  // For a warning that every compile of a build would otherwise repeat.
  void WarnOnce(const std::string& text) const {
    if (facts_.ShouldAnnounce(options_.server + TopicOf(text))) Warn(text);
  }

  // Tries the server, then the service in this process, and then the plain compiler.
  absl::StatusOr<int> Compile() {
    if (!options_.server.empty() && !MustRunLocally(request_, caller_.environment)) {
      const absl::StatusOr<std::optional<int>> remote = CompileOnServer();
      if (remote.ok() && *remote) return **remote;
      if (!remote.ok()) {
        const std::string warning =
            absl::StrCat("compiling here, since ", remote.status().message());
        server_is_down_ = IsOutage(remote.status());
        if (!server_is_down_) WarnOnce(warning);
        if (server_is_down_ && facts_.ShouldAnnounce(OutageFact())) Warn(warning);
        // The user meant the server to bear the cost of checking. If the server is down or full,
        // the compiler runs unchecked, unless --strict or --apply-remedies needs a check.
        if ((server_is_down_ || absl::IsResourceExhausted(remote.status())) && !options_.strict &&
            !request_.apply_remedies() && !options_.command.empty()) {
          NoteForCoverage(ExpectedOutputs(request_)).IgnoreError();
          return Exec(options_.command);
        }
      }
    }
    absl::StatusOr<int> local = CompileHere();
    if (local.ok() || options_.command.empty() || (options_.strict && !compiler_.empty()))
      return local;
    if (!compiler_.empty()) WarnOnce(absl::StrCat("not checked, since ", local.status().message()));
    NoteForCoverage(ExpectedOutputs(request_)).IgnoreError();
    return Exec(options_.command);
  }

  std::string OutageFact() const { return options_.server + " is down"; }

  // Replaces this process with the command. Returns only if the program cannot be started, with
  // the exit code that a shell would give.
  int Exec(const std::vector<std::string>& command) const {
    execvp(command[0].c_str(), ArgumentPointers(command).data());
    const int error = errno;
    Say(FileError("start", command[0]).message());
    return error == ENOENT ? 127 : 126;
  }

  void NoteUnchecked(const std::string& reason) const {
    if (options_.strict) {
      Warn(absl::StrCat("not checked, since ", reason));
    } else if (options_.verbose) {
      Say(absl::StrCat("not checked, since ", reason));
    }
    // A command that names no output, such as `cc --version`, is not counted as a compile.
    if (const v1::CompileResult expected = ExpectedOutputs(request_); !expected.artifacts().empty())
      NoteForCoverage(expected).IgnoreError();
  }

  int RunUnchecked(const std::string& reason) const {
    NoteUnchecked(reason);
    return Exec(options_.command);
  }

  // Runs the real compiler after the checked compile has failed. That gives the user the real
  // failure, with its colours, signal and core file. The private view may also have caused the
  // failure, in which case the real compiler succeeds.
  absl::StatusOr<int> RunAfterFailure() const {
    const std::vector<char*> words = ArgumentPointers(options_.command);
    const pid_t child = fork();
    if (child < 0) return Exec(options_.command);
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      execvp(words[0], words.data());
      _exit(Exec(options_.command));
    }
    const int status = Reap(child);
    if (status == 0) NoteUnchecked("it failed in a private view");
    if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
    // Dies of the same signal, without dumping a core over the compiler's.
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
  }

  // Records a compile that the service did not perform, so that `lockstep coverage` can count it.
  absl::Status NoteForCoverage(const v1::CompileResult& done) const {
    if (server_is_down_) return absl::OkStatus();
    v1::CompileRequest request = request_;
    const Secrets secrets(caller_.environment, options_.command);
    for (std::string& word : *request.mutable_command()) word = secrets.Mask(word);
    request.set_skipped(true);
    request.mutable_done_here()->set_verdict(done.verdict());
    *request.mutable_done_here()->mutable_artifacts() = done.artifacts();
    const auto send = [&](const Endpoint& server) {
      return server.Call(&v1::CheckService::Stub::Compile, request, kRecordTimeout).status();
    };
    if (options_.server.empty()) {
      ASSIGN_OR_RETURN(const auto service, options_.start_local_service());
      return send(service->server());
    }
    ASSIGN_OR_RETURN(const Endpoint server, Dial(options_.server, caller_));
    return send(server);
  }

  // Requests the compile. Standard input is sent only once the compile is known to read it.
  absl::StatusOr<v1::CompileResult> Ask(const Endpoint& server, v1::CompileRequest& request) const {
    const auto ask = [&] {
      return RequestCompile(
          server, request, compiler_,
          options_.command.empty() ? std::span<const std::string>() : caller_.environment, facts_);
    };
    ASSIGN_OR_RETURN(v1::CompileResult result, ask());
    if (result.wants_standard_input() && PeekAtStandardInput(request)) return ask();
    return result;
  }

  // Returns the exit code if the server's result was used. An error says why it was not, and
  // becomes a warning. Returns nullopt if the compile should run locally without a warning.
  absl::StatusOr<std::optional<int>> CompileOnServer() const {
    ASSIGN_OR_RETURN(const Endpoint server, Dial(options_.server, caller_));
    v1::CompileRequest request = request_;
    std::vector<std::string> named = options_.variables;
    std::error_code error;
    if (std::filesystem::equivalent(caller_.Variable("PWD"), caller_.directory, error) &&
        caller_.Variable("PWD") != caller_.directory)
      named.emplace_back("PWD");
    v1::CheckRequest sent;
    *sent.mutable_command() = request.command();
    sent.mutable_environment()->Assign(caller_.environment.begin(), caller_.environment.end());
    KeepTravellingVariables(named, sent);
    *request.mutable_environment() = sent.environment();
    PinCompiler(compiler_, caller_.Variable("PATH"), request);
    const absl::StatusOr<v1::CompileResult> result = Ask(server, request);
    if (!IsOutage(result.status())) facts_.Remove(OutageFact());
    RETURN_IF_ERROR(result.status());
    if (compiler_.empty()) {
      // This machine has no such compiler, so there is no toolchain to compare the worker's with.
      if (!result->unrepeatable().empty())
        return absl::FailedPreconditionError(result->unrepeatable());
    } else {
      if (!result->unrepeatable().empty()) return std::nullopt;
      std::string difference = WhyVariablesDiffer(request, *result, caller_.environment);
      if (difference.empty())
        difference = WhyToolchainDiffers(request, *result, caller_.Variable("PATH"), facts_);
      if (!difference.empty()) return absl::FailedPreconditionError(difference);
      if (result->exit_code() != 0) return std::nullopt;
    }
    return Conclude(server, request, *result);
  }

  absl::StatusOr<int> CompileHere() const {
    ASSIGN_OR_RETURN(const auto service, options_.start_local_service());
    v1::CompileRequest request = request_;
    request.set_in_place(true);
    for (const std::string& variable : caller_.environment) {
      // A built-in pipeline may read any variable, so it gets none that changes with each call.
      if (options_.command.empty() ? !IsVolatileVariable(variable) : IsAlwaysKeyed(variable)) {
        request.add_environment(variable);
      } else if (!options_.command.empty()) {
        request.add_unkeyed_environment(variable);
      }
    }
    // Several hosts may share a home folder, and so this cache. A compile that depends on the
    // machine therefore has the machine in its cache key.
    if (MustRunLocally(request, caller_.environment))
      request.add_helpers(absl::StrCat(kMachineVariable, "=", DescribeMachine()));
    PinCompiler(compiler_, caller_.Variable("PATH"), request);
    ASSIGN_OR_RETURN(const v1::CompileResult result, Ask(service->server(), request));
    if (!result.unrepeatable().empty()) return RunUnchecked(result.unrepeatable());
    if (result.exit_code() != 0 && !options_.command.empty()) return RunAfterFailure();
    if (!options_.server.empty() && result.check() != 0) NoteForCoverage(result).IgnoreError();
    return Conclude(service->server(), request, result);
  }

  // Replays the result, or runs the real compiler if a replay would not be faithful, and reports
  // the verdict. With --strict, a compile that did not pass writes no files and exits with 1.
  absl::StatusOr<int> Conclude(const Endpoint& server, const v1::CompileRequest& request,
                               const v1::CompileResult& result) const {
    const bool wrote_nothing =
        result.check() == 0 && result.verdict() == v1::Check::NOTHING_COMPARED;
    const bool did_not_pass =
        result.exit_code() == 0 && !wrote_nothing && result.verdict() != v1::Check::DETERMINISTIC;
    const bool fails = did_not_pass && options_.strict;
    const std::string why_not_replayed =
        fails || compiler_.empty() ? "" : WhyNotReplayable(request, result);
    if (why_not_replayed.empty()) {
      ASSIGN_OR_RETURN(const std::string output, ReadWhole(server, result.standard_output()));
      ASSIGN_OR_RETURN(const std::string errors, ReadWhole(server, result.standard_error()));
      if (!fails) RETURN_IF_ERROR(WriteArtifacts(server, request, result));
      ConsumeStandardInput(result.standard_input_used());
      caller_.out << output << std::flush;
      caller_.err << errors;
      if (!caller_.out) {
        Say(FileError("write", "standard output").message());
        return 1;
      }
      if (request.in_place()) OfferReceipt(server, request, result);
    }
    if (wrote_nothing && options_.strict) Warn("not checked, since it wrote nothing");
    if (options_.strict && !did_not_pass && !result.uncacheable().empty())
      Warn(absl::StrCat("not cached, since ", result.uncacheable()));
    if (options_.verbose)
      Say(Outcome(result, result.entry() != 0) +
          (why_not_replayed.empty() ? "" : "; running the compiler, since " + why_not_replayed));
    if (did_not_pass)
      Say(absl::StrCat(options_.strict ? "error: " : "warning: ", WhyNotPassed(request, result)));
    if (why_not_replayed.empty()) return fails ? 1 : result.exit_code();

    std::vector<std::string> command = options_.command;
    command.insert(command.end(), result.remedy_arguments().begin(),
                   result.remedy_arguments().end());
    for (const std::string& variable : result.remedy_environment())
      putenv(strdup(variable.c_str()));
    return Exec(command);
  }

  // A receipt stands for all the launcher's decisions, so only the simplest path leaves one.
  void OfferReceipt(const Endpoint& service, const v1::CompileRequest& request,
                    const v1::CompileResult& result) const {
    if (!options_.server.empty() || options_.command.empty() ||
        !std::ranges::equal(options_.command, request.command()) ||
        MustRunLocally(request, caller_.environment))
      return;
    const std::string message = options_.verbose ? Line(Outcome(result, /*is_hit=*/true)) : "";
    LeaveReceipt(options_.database, service, request, result, caller_.Variable("PATH"), facts_,
                 message)
        .IgnoreError();
  }

  // Why a compile that succeeded did not pass, and what to type next.
  std::string WhyNotPassed(const v1::CompileRequest& request,
                           const v1::CompileResult& result) const {
    const bool varies = result.verdict() == v1::Check::NONDETERMINISTIC;
    std::vector<std::string> next = {"lockstep", varies ? "explain" : "show",
                                     absl::StrCat(result.check())};
    if (request.in_place() && !options_.server.empty())
      next.insert(next.end(), {"--db", options_.database});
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

  static std::string Outcome(const v1::CompileResult& result, bool is_hit) {
    std::string text = VerdictName(result.verdict());
    if (is_hit) text += ", from the cache";
    if (!result.uncacheable().empty()) text += ", not cached";
    if (!result.remedy().empty()) text += ", with the remedy: " + result.remedy();
    return result.check() != 0 ? absl::StrCat(text, " (check ", result.check(), ")") : text;
  }

  const LaunchOptions& options_;
  const Caller& caller_;
  v1::CompileRequest request_;
  // The path of the command's program on this machine. Empty if it is not installed here.
  std::string compiler_;
  FactCache facts_;
  bool server_is_down_ = false;
};

}  // namespace

absl::StatusOr<int> Launch(const LaunchOptions& options, const Caller& caller) {
  return Launcher(options, caller).Run();
}

}  // namespace lockstep::client
