#include "server/worker/attempt.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <random>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/scratch.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "proto/files.h"
#include "server/worker/download.h"
#include "server/worker/task_process.h"

namespace lockstep::server {
namespace {

using v1::TaskReport;

constexpr absl::Duration kTick = absl::Milliseconds(100);
// The longest time between heartbeats. The reply to one tells the worker if its task was cancelled.
constexpr absl::Duration kLongestSilence = absl::Seconds(1);
constexpr absl::Duration kRetryInterval = absl::Milliseconds(250);
constexpr absl::Duration kLongestSignalDelay = absl::Seconds(1);
constexpr size_t kBatchBytes = size_t{16} << 20;
constexpr size_t kLargestInlineCheck = size_t{4} << 20;
constexpr int kMostUnsentProgress = 1000;

class Attempter {
 public:
  Attempter(const Endpoint& server, const Sandbox& sandbox, const v1::Lease& lease,
            const std::atomic<bool>& stopping)
      : server_(server),
        sandbox_(sandbox),
        lease_(lease),
        task_(lease.task()),
        duration_(absl::Milliseconds(lease.duration_ms())),
        stopping_(stopping) {}

  std::string Attempt() && {
    absl::Notification ended;
    std::thread heart([&] {
      while (!ended.WaitForNotificationWithTimeout(kTick) && !lost_) Beat();
    });
    const absl::Status status = Perform();
    // Discard the result if the worker is stopping: the same signal may have killed the task's
    // processes and so caused that result.
    if (!result_ || stopping_) result_ = Unfinished(status);
    absl::Status sent = Deliver(*result_);
    if (!sent.ok() && !stopped()) sent = Deliver(Unfinished(sent));
    ended.Notify();
    heart.join();
    if (!sent.ok()) return "dropped, since its lease has ended";
    return absl::StrCat(absl::AsciiStrToLower(TaskReport::State_Name(result_->state())),
                        result_->reason().empty() ? "" : ": ", result_->reason());
  }

 private:
  bool stopped() const { return stopping_ || lost_; }

  TaskReport Unfinished(const absl::Status& reason) const {
    TaskReport report;
    report.set_state(TaskReport::FAILED);
    report.set_reason(
        ValidUtf8(reason.ok() ? "the task ended without a result" : reason.message()));
    if (!has_started_ && !absl::IsInvalidArgument(reason)) report.set_state(TaskReport::UNABLE);
    if (stopping_ || IsOutage(reason)) report.set_state(TaskReport::GIVEN_BACK);
    return report;
  }

  absl::Status Perform() {
    for (const v1::CompileResult& candidate : task_.candidates()) {
      if (!sandbox_.HasToolchainOf(candidate)) continue;
      result_.emplace().set_state(TaskReport::DONE);
      result_->mutable_compiled()->set_entry(candidate.entry());
      return absl::OkStatus();
    }
    const bool moved = !sandbox_.problem().empty();
    if (moved && task_.has_compile())
      return absl::FailedPreconditionError(
          "without a sandbox it cannot compile at the client's paths");
    ASSIGN_OR_RETURN(const std::unique_ptr<Scratch> scratch,
                     Scratch::Create("/proc", std::random_device()()));
    const std::string root = scratch->path() + "/root";
    const std::function<bool()> is_stopped = [this] { return stopped(); };
    RETURN_IF_ERROR(Download(server_, task_, root, moved, is_stopped));
    v1::Task task = task_;
    if (moved) {
      task.mutable_request()->set_root(root + task.request().root());
      task.mutable_request()->set_directory(root + task.request().directory());
    }
    has_started_ = true;
    return RunInSandbox(
        sandbox_, std::move(task), scratch->path(),
        [this](v1::TaskOutput output) { return Consume(std::move(output)); }, is_stopped);
  }

  absl::Status Consume(v1::TaskOutput output) {
    if (output.has_blob()) {
      blob_bytes_ += output.blob().size();
      blobs_.push_back(std::move(*output.mutable_blob()));
      return blob_bytes_ >= kBatchBytes ? SendBlobs() : absl::OkStatus();
    }
    TaskReport& report = *output.mutable_report();
    if (report.state() == TaskReport::RUNNING) {
      const absl::MutexLock lock(mutex_);
      if (unsent_.progress_size() < kMostUnsentProgress)
        unsent_.mutable_progress()->MergeFrom(report.progress());
      return absl::OkStatus();
    }
    AwaitSlurmsSignal(report);
    if (stopped()) return absl::OkStatus();
    if (report.state() == TaskReport::DECIDED) return Deliver(std::move(report));
    if (report.has_compiled()) {
      report.mutable_compiled()->clear_entry();
      report.mutable_compiled()->set_toolchain_settings(sandbox_.settings());
    }
    if (report.has_check() && !task_.has_explain() && !sandbox_.problem().empty())
      report.mutable_check()->add_notes(
          "the worker has no sandbox, so the tree lay at another path");
    result_ = std::move(report);
    return absl::OkStatus();
  }

  // Slurm ends a job by signalling its processes one by one, and may come to the worker last. A run
  // that it has killed by then looks like a failure or a difference. So in a job, anything but a
  // pass is held back until the worker's own signal would have come.
  void AwaitSlurmsSignal(const TaskReport& report) const {
    const v1::Check::Verdict verdict =
        report.has_compiled() ? report.compiled().verdict() : report.check().verdict();
    if (verdict == v1::Check::DETERMINISTIC || std::getenv("SLURM_JOB_ID") == nullptr) return;
    for (const absl::Time end = absl::Now() + kLongestSignalDelay; !stopped() && absl::Now() < end;)
      absl::SleepFor(kTick);
  }

  // Retries `call` while the server is unreachable or its disk is full, for as long as the lease
  // holds.
  absl::Status Persist(absl::FunctionRef<absl::Status()> call) {
    for (;; absl::SleepFor(kRetryInterval)) {
      absl::Status status = call();
      const bool is_full =
          absl::IsResourceExhausted(status) && status.message().ends_with("disk is full");
      if (stopped() || !(IsOutage(status) || is_full)) return status;
    }
  }

  absl::Status SendBlobs() {
    if (blobs_.empty()) return absl::OkStatus();
    blob_bytes_ = 0;
    return Persist([&, blobs = std::exchange(blobs_, {})] {
      return server_.WriteBlobs([&](Endpoint::BlobSink sink) -> absl::Status {
        for (const std::string& blob : blobs) RETURN_IF_ERROR(sink(blob));
        return absl::OkStatus();
      });
    });
  }

  absl::Status Deliver(TaskReport report) {
    if (lost_) return absl::NotFoundError("the lease has ended");
    if (report.check().ByteSizeLong() > kLargestInlineCheck) {
      report.set_check_blob(BlobId(blobs_.emplace_back(report.check().SerializeAsString())));
      report.clear_check();
    }
    if (report.state() == TaskReport::DECIDED || report.state() == TaskReport::DONE)
      RETURN_IF_ERROR(SendBlobs());
    return Persist([&] { return Send(report); });
  }

  // Reports are sent one at a time, so that progress stays in order.
  absl::Status Send(TaskReport report) {
    const absl::MutexLock sending(sending_);
    {
      const absl::MutexLock lock(mutex_);
      *report.mutable_progress() = unsent_.progress();
    }
    report.set_lease(lease_.id());
    absl::Status status = server_
                              .Call(&v1::WorkerService::Stub::ReportTask, report,
                                    stopping_ ? kLongestSilence : duration_)
                              .status();
    const absl::MutexLock lock(mutex_);
    if (status.ok()) {
      heard_ = absl::Now();
      unsent_.mutable_progress()->DeleteSubrange(0, report.progress_size());
    } else if (absl::IsNotFound(status) || absl::IsUnauthenticated(status) ||
               absl::Now() - heard_ > 2 * duration_) {
      lost_ = true;
    }
    return status;
  }

  void Beat() {
    {
      const absl::MutexLock lock(mutex_);
      if (unsent_.progress().empty() &&
          absl::Now() - heard_ < std::min(duration_ / 4, kLongestSilence))
        return;
    }
    Send({}).IgnoreError();
  }

  const Endpoint& server_;
  const Sandbox& sandbox_;
  const v1::Lease& lease_;
  const v1::Task& task_;
  const absl::Duration duration_;
  const std::atomic<bool>& stopping_;
  std::atomic<bool> lost_ = false;

  bool has_started_ = false;
  std::optional<TaskReport> result_;
  std::vector<std::string> blobs_;
  size_t blob_bytes_ = 0;

  absl::Mutex sending_ ABSL_ACQUIRED_BEFORE(mutex_);
  absl::Mutex mutex_;
  TaskReport unsent_ ABSL_GUARDED_BY(mutex_);
  absl::Time heard_ ABSL_GUARDED_BY(mutex_) = absl::Now();
};

}  // namespace

std::string Attempt(const Endpoint& server, const Sandbox& sandbox, const v1::Lease& lease,
                    const std::atomic<bool>& stopping) {
  return Attempter(server, sandbox, lease, stopping).Attempt();
}

}  // namespace lockstep::server
