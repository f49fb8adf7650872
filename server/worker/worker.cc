#include "server/worker/worker.h"

#include <sched.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "base/text.h"
#include "server/worker/attempt.h"
#include "server/worker/machine.h"

namespace lockstep::server {
namespace {

constexpr absl::Duration kRetryInterval = absl::Milliseconds(200);
constexpr absl::Duration kLongestWaitForTask = absl::Seconds(30);
constexpr absl::Duration kLongestFarewell = absl::Seconds(1);

// Half the cores, because each task does several runs in parallel.
uint32_t UsualSlots() {
  cpu_set_t cores;
  return std::max(sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) / 2 : 0, 2);
}

}  // namespace

Worker::Worker(Endpoint server, std::shared_ptr<const Sandbox> sandbox, const Settings& settings,
               Log log)
    : server_(std::move(server)), sandbox_(std::move(sandbox)), log_(log), last_work_(absl::Now()) {
  v1::Worker& self = *request_.mutable_worker() = DescribeMachine(*sandbox_);
  self.set_id(RandomHex(16));
  self.set_name(settings.name.empty() ? self.host() : ValidUtf8(settings.name));
  self.set_slots(settings.slots != 0 ? settings.slots : UsualSlots());
  self.set_own(settings.own);
  log_.Write("working", {{"for", server_.name},
                         {"name", self.name()},
                         {"tasks", self.slots()},
                         {"no sandbox", self.no_sandbox()}});
  for (uint32_t slot = 0; slot < self.slots(); ++slot) threads_.emplace_back(&Worker::Work, this);
}

Worker::~Worker() {
  {
    const absl::MutexLock lock(mutex_);
    stopping_ = true;
    for (grpc::ClientContext* call : calls_) call->TryCancel();
  }
  for (std::thread& thread : threads_) thread.join();
  request_.set_leaving(true);
  server_.Call(&v1::WorkerService::Stub::TakeTask, request_, kLongestFarewell).IgnoreError();
}

absl::Status Worker::status() const {
  const absl::MutexLock lock(mutex_);
  return refusal_;
}

absl::Duration Worker::IdleTime() const {
  const absl::MutexLock lock(mutex_);
  return busy_ != 0 ? absl::ZeroDuration() : absl::Now() - last_work_;
}

absl::StatusOr<v1::Lease> Worker::Take() {
  const auto call = server_.NewCall(kLongestWaitForTask);
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_) return absl::CancelledError("the worker is stopping");
    calls_.insert(call.get());
  }
  v1::Lease lease;
  absl::Status status = server_.ToStatus(
      v1::WorkerService::Stub(server_.channel).TakeTask(call.get(), request_, &lease));
  const absl::MutexLock lock(mutex_);
  calls_.erase(call.get());
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status) ||
      absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status)) {
    refusal_ = status;
  } else if (std::exchange(is_cut_off_, !status.ok()) == status.ok() && !stopping_) {
    log_.Write(status.ok() ? "the server is back" : "waiting for the server",
               {{"reason", status.message()}});
  }
  if (!status.ok()) return status;
  if (!lease.id().empty()) ++busy_;
  return lease;
}

void Worker::Work() {
  while (!stopping_) {
    const absl::StatusOr<v1::Lease> lease = Take();
    if (!status().ok()) return;
    if (!lease.ok() && !stopping_) absl::SleepFor(kRetryInterval);
    if (!lease.ok() || lease->id().empty()) continue;
    log_.Write("task ended", {{"how", Attempt(server_, *sandbox_, *lease, stopping_)}});
    const absl::MutexLock lock(mutex_);
    --busy_;
    last_work_ = absl::Now();
  }
}

}  // namespace lockstep::server
