#include "server/worker/task_process.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/util/delimited_message_util.h"

namespace lockstep::server {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(50);
// Measuring a large tree is slow, so the pause after a measurement is this many times as long as
// the measurement.
constexpr int kRestAfterMeasuring = 20;
constexpr off_t kLongestComplaint = 500;

uint64_t BytesBelow(std::string folder) {
  char* paths[] = {folder.data(), nullptr};
  FTS* walk = fts_open(paths, FTS_PHYSICAL | FTS_NOCHDIR, nullptr);
  uint64_t bytes = 0;
  for (const FTSENT* entry = nullptr; walk != nullptr && (entry = fts_read(walk)) != nullptr;) {
    if (entry->fts_info != FTS_DP && entry->fts_info != FTS_NS && entry->fts_info != FTS_ERR)
      bytes += entry->fts_statp->st_blocks * 512;
  }
  if (walk != nullptr) fts_close(walk);
  return bytes;
}

std::string LastLine(const UniqueFd& file) {
  std::string text(kLongestComplaint, '\0');
  const off_t start = std::max<off_t>(lseek(file.get(), 0, SEEK_END) - kLongestComplaint, 0);
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), start), 0));
  absl::StripAsciiWhitespace(&text);
  return text.substr(text.rfind('\n') + 1);
}

absl::Status TooMuchOutput(const v1::Limits& limits) {
  return absl::ResourceExhaustedError(
      absl::StrCat("it wrote more than the server's limit of ", SizeText(limits.output_bytes())));
}

// Enforces the limits on time and disk space, which are best measured from outside the sandbox.
class LimitMonitor {
 public:
  LimitMonitor(const v1::Limits& limits, const std::string& scratch)
      : limits_(limits), scratch_(scratch), given_bytes_(BytesBelow(scratch)) {}

  absl::Status Look() {
    const absl::Time now = absl::Now();
    const absl::Duration time = absl::Milliseconds(limits_.time_ms());
    if (now - start_ > time)
      return absl::DeadlineExceededError(
          absl::StrCat("it took more than the server's limit of ", absl::FormatDuration(time)));
    if (now < next_measure_) return absl::OkStatus();
    if (BytesBelow(scratch_) > given_bytes_ + limits_.output_bytes()) return TooMuchOutput(limits_);
    next_measure_ = now + kRestAfterMeasuring * (absl::Now() - now);
    return absl::OkStatus();
  }

 private:
  const v1::Limits& limits_;
  const std::string& scratch_;
  const uint64_t given_bytes_;
  const absl::Time start_ = absl::Now();
  absl::Time next_measure_ = start_;
};

absl::Status ReadOutputs(int pipe, const v1::Limits& limits,
                         absl::FunctionRef<absl::Status(v1::TaskOutput)> consume) {
  google::protobuf::io::FileInputStream raw(pipe);
  google::protobuf::io::LimitingInputStream input(&raw,
                                                  static_cast<int64_t>(limits.output_bytes()));
  for (v1::TaskOutput output;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&output, &input, nullptr);)
    RETURN_IF_ERROR(consume(std::exchange(output, {})));
  return std::cmp_less(input.ByteCount(), limits.output_bytes()) ? absl::OkStatus()
                                                                 : TooMuchOutput(limits);
}

}  // namespace

absl::Status RunInSandbox(const Sandbox& sandbox, v1::Task task, const std::string& scratch,
                          absl::FunctionRef<absl::Status(v1::TaskOutput)> consume,
                          const std::function<bool()>& stopped) {
  ASSIGN_OR_RETURN(const Sandbox::Launch launch, sandbox.Prepare(scratch + "/root", task, "task"));
  task.mutable_shown()->Assign(sandbox.view().shown.begin(), sandbox.view().shown.end());
  task.clear_candidates();
  Pipe input;
  Pipe output;
  const UniqueFd errors(
      open((scratch + "/errors").c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!input.writer.valid() || !output.writer.valid() || !errors.valid())
    return FileError("start", "a task");
  LimitMonitor monitor(task.limits(), scratch);
  ASSIGN_OR_RETURN(const pid_t child,
                   Spawn(launch.command, launch.environment,
                         {input.reader.get(), output.writer.get(), errors.get()}));
  input.reader = UniqueFd();
  output.writer = UniqueFd();

  absl::Notification ended;
  absl::Status stop;
  std::thread watcher([&] {
    google::protobuf::util::SerializeDelimitedToFileDescriptor(task, input.writer.get());
    while (stop.ok() && !ended.WaitForNotificationWithTimeout(kTick))
      stop = stopped() ? absl::CancelledError("the task was stopped") : monitor.Look();
    input.writer = UniqueFd();
  });
  absl::Status status = ReadOutputs(output.reader.get(), task.limits(), consume);
  output.reader = UniqueFd();
  ended.Notify();
  watcher.join();
  Reap(child);
  status.Update(stop);
  const std::string complaint = LastLine(errors);
  if (status.ok() && !complaint.empty()) status = absl::UnknownError(complaint);
  return status;
}

}  // namespace lockstep::server
