#include "compiler_core/run/supervised.h"

#include <poll.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"

namespace lockstep::engine {
namespace {

constexpr int kPollMilliseconds = 20;

absl::StatusOr<SupervisorReport> ParseReport(std::string_view text, const Plan& plan) {
  SupervisorReport result;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const auto& [word, rest] = parts;
    if (word == report::kError) return absl::FailedPreconditionError(rest);
    if (word == report::kNoPin) result.addresses_pinned = false;
    if (word == report::kKilled) result.killed.emplace(rest);
    if (word == report::kReadInput) result.read_withheld_input = true;
    if (word == report::kBind) result.bound = rest;
    for (const auto& [name, kind] : {std::pair(+report::kWrite, Attempt::kWrite),
                                     {report::kRemove, Attempt::kRemove},
                                     {report::kCall, Attempt::kCall},
                                     {report::kRead, Attempt::kRead}}) {
      if (word == name) {
        result.attempts.push_back(
            {kind, absl::StrReplaceAll(rest, {{"\\n", "\n"}, {"\\\\", "\\"}})});
      }
    }
    int64_t number = 0;
    if (!absl::SimpleAtoi(rest, &number)) continue;
    if (word == report::kNoLayer) result.failed_overlays.insert(plan.mounts.at(number).target);
    if (word == report::kCpu) result.cpu_seconds = static_cast<double>(number) / 1e6;
    if (word == report::kMemory) result.peak_bytes = number << 10;
    if (word == report::kStatus) {
      result.wait_status = static_cast<int>(number);
      return result;
    }
  }
  return absl::InternalError("the run's supervisor was killed");
}

absl::StatusOr<SupervisorReport> SuperviseOnTerminal(const std::string& supervisor,
                                                     const std::string& run_folder) {
  const std::string command[] = {supervisor, run_folder};
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  ASSIGN_OR_RETURN(const pid_t child, Spawn(command, environment, {}, SpawnMode::kSameSession));
  return SupervisorReport{.wait_status = Reap(child)};
}

}  // namespace

absl::StatusOr<SupervisorReport> Supervise(const RuntimeFiles& runtime, const Plan& plan,
                                           const std::string& run_folder,
                                           std::chrono::milliseconds timeout,
                                           const std::function<bool()>& stopped) {
  RETURN_IF_ERROR(WriteFile(run_folder + "/" + Plan::kFile, plan.Serialize()));
  if (!plan.debugger.empty()) return SuperviseOnTerminal(runtime.supervisor(), run_folder);
  Pipe lifeline;
  Pipe output;
  if (!lifeline.writer.valid() || !output.writer.valid()) return FileError("make", "a pipe");
  const std::string command[] = {runtime.supervisor(), run_folder};
  ASSIGN_OR_RETURN(const pid_t child,
                   Spawn(command, {}, {lifeline.reader.get(), output.writer.get(), STDERR_FILENO}));
  output.writer = UniqueFd();

  const auto start = std::chrono::steady_clock::now();
  absl::Status stop;
  std::string text;
  for (;;) {
    pollfd ready{output.reader.get(), POLLIN, 0};
    if (poll(&ready, 1, kPollMilliseconds) > 0) {
      char buffer[4096];
      const ssize_t count = read(ready.fd, buffer, sizeof buffer);
      if (count == 0) break;
      if (count > 0) text.append(buffer, count);
    } else if (stop.ok() && stopped()) {
      stop = absl::CancelledError("the check was interrupted");
    } else if (stop.ok() && timeout.count() != 0 &&
               std::chrono::steady_clock::now() - start > timeout) {
      stop = absl::DeadlineExceededError(absl::StrCat(
          "timed out: a run took more than ", absl::FormatDuration(absl::FromChrono(timeout))));
    }
    if (!stop.ok()) lifeline.writer = UniqueFd();
  }
  Reap(child);
  RETURN_IF_ERROR(stop);
  return ParseReport(text, plan);
}

}  // namespace lockstep::engine
