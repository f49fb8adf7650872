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
#include "catalog/catalog.h"
#include "compiler_core/probes/pipelines/toolchain.h"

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
  const absl::StatusOr<std::string> found = Toolchain(variables).Newest(name, "");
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

const Manifest::Reducer* ReducerFor(const std::string& input_name) {
  for (const Manifest* probe : Probes()) {
    for (const Manifest::Reducer& reducer : probe->reducers) {
      if (MatchesAny(reducer.files, input_name)) return &reducer;
    }
  }
  return nullptr;
}

absl::Status RunReducer(const Manifest::Reducer& reducer, const std::string& compiler,
                        const std::string& folder, const std::string& input_name,
                        const std::string& content, Variables variables, Holds holds,
                        absl::FunctionRef<bool()> stopped) {
  const std::string& program = reducer.command[0];
  std::vector<std::string> words = reducer.command;
  words[0] = Find(program, compiler, variables);
  if (words[0].empty()) return absl::NotFoundError(absl::StrCat(program, " is not installed"));
  words.push_back(input_name);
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
      "/bin/sh", "-c", "ulimit -c 0; cd \"$REDUCER_FOLDER\" && exec " + ShellQuote(words)};
  ASSIGN_OR_RETURN(const pid_t child, Spawn(command, ListVariables(variables),
                                            {nothing.get(), nothing.get(), nothing.get()}));
  // The child is reaped only after the kill, so that no other process can have taken its id by
  // then.
  siginfo_t ending{};
  while (!stopped() && waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ending.si_pid == 0) {
    pollfd asked{questions.get(), POLLIN, 0};
    std::string name(kQuestionLength, '\0');
    if (poll(&asked, 1, 20) > 0 && read(asked.fd, name.data(), name.size()) == std::ssize(name))
      Answer(folder + "/" + name, reducer.inverted ? 1 : 0, holds);
  }
  kill(-child, SIGKILL);
  return Reap(child) == 0 || stopped() ? absl::OkStatus()
                                       : absl::AbortedError(absl::StrCat(program, " failed"));
}

}  // namespace lockstep::engine
