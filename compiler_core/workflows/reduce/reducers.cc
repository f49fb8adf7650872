#include "compiler_core/workflows/reduce/reducers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "compiler_core/probes/pipelines/toolchain.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

// Each question has a folder and a pipe of its own, so a test that is killed confuses no other.
constexpr char kTestScript[] = R"(#!/bin/sh
question=$(mktemp -d "$REDUCER_FOLDER/XXXXXXXX") && cp "${1:-$REDUCER_INPUT}" "$question/candidate" &&
  mkfifo "$question/answer" && exec 3<>"$question/answer" || exit 2
printf %s "${question##*/}" >"$REDUCER_FOLDER/questions"
read -r code <&3
exit "$code"
)";
constexpr size_t kQuestionLength = 8;

std::string Find(const std::string& name, const std::string& compiler, const Variables& variables) {
  std::error_code error;
  std::string beside = std::filesystem::canonical(compiler, error).parent_path() / name;
  if (!error && access(beside.c_str(), X_OK) == 0) return beside;
  const absl::StatusOr<std::string> found = Toolchain(variables).LlvmProgram(name, "");
  return found.ok() ? FindProgram(*found, variables.at("PATH")) : "";
}

void Answer(const std::string& question, int good_exit_code, Holds holds) {
  const absl::StatusOr<std::string> candidate = ReadFile(question + "/candidate");
  const bool is_good = candidate.ok() && holds(*candidate);
  // Open for reading too, since writing to a pipe that has lost its reader raises a signal.
  const UniqueFd answer(open((question + "/answer").c_str(), O_RDWR | O_CLOEXEC));
  WriteAll(answer.get(), absl::StrCat(is_good ? good_exit_code : 1 - good_exit_code, "\n"), "")
      .IgnoreError();
  RemoveTree(question);
}

}  // namespace

std::optional<Reducer> ReducerFor(const std::string& input_name, const std::string& compiler,
                                  const Variables& variables) {
  Reducer reducer;
  if (RE2::PartialMatch(input_name, R"(\.(ll|bc)$)")) {
    reducer = {"llvm-reduce", {"--test=./test", "-o", "result"}};
  } else if (input_name.ends_with(".mlir")) {
    reducer = {"mlir-reduce", {"--reduction-tree=traversal-mode=0 test=./test", "-o", "result"}, 1};
  } else if (RE2::PartialMatch(input_name, R"(\.(c|i|ii|cc|cpp|cxx|cu|cuh|hip|h|hpp)$)")) {
    reducer = {"cvise", {"--n", "1", "--timeout", "3600", "./test"}};
  } else {
    return std::nullopt;
  }
  const std::string program = Find(reducer.name, compiler, variables);
  reducer.command.insert(reducer.command.begin(), program);
  reducer.command.push_back(input_name);
  if (program.empty()) reducer.command.clear();
  return reducer;
}

absl::Status RunReducer(const Reducer& reducer, const std::string& folder,
                        const std::string& input_name, const std::string& content,
                        Variables variables, Holds holds, absl::FunctionRef<bool()> stopped) {
  RETURN_IF_ERROR(MakeDirectories(folder));
  RETURN_IF_ERROR(WriteFile(folder + "/" + input_name, content));
  RETURN_IF_ERROR(WriteFile(folder + "/test", kTestScript));
  if (chmod((folder + "/test").c_str(), 0700) != 0 ||
      mkfifo((folder + "/questions").c_str(), 0600) != 0)
    return FileError("prepare", folder);
  const UniqueFd questions(open((folder + "/questions").c_str(), O_RDWR | O_CLOEXEC));
  const UniqueFd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  variables["REDUCER_FOLDER"] = variables["TMPDIR"] = folder;
  variables["REDUCER_INPUT"] = input_name;
  const std::string command[] = {
      "/bin/sh", "-c",
      "ulimit -c 0; cd \"$REDUCER_FOLDER\" && exec " + ShellQuote(reducer.command)};
  ASSIGN_OR_RETURN(const pid_t child, Spawn(command, ListVariables(variables),
                                            {nothing.get(), nothing.get(), nothing.get()}));
  // It is reaped only after the kill, so that its id cannot be another's by then.
  siginfo_t ending{};
  while (!stopped() && waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ending.si_pid == 0) {
    pollfd asked{questions.get(), POLLIN, 0};
    std::string name(kQuestionLength, '\0');
    if (poll(&asked, 1, 20) > 0 && read(asked.fd, name.data(), name.size()) == std::ssize(name))
      Answer(folder + "/" + name, reducer.good_exit_code, holds);
  }
  kill(-child, SIGKILL);
  return Reap(child) == 0 || stopped() ? absl::OkStatus()
                                       : absl::AbortedError(absl::StrCat(reducer.name, " failed"));
}

}  // namespace lockstep::engine
