// Tells ThreadSanitizer what the prebuilt libraries do not: they hand work between threads through
// futexes and atomics that it cannot see. Each function here stands in front of a library's own.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <string>
#include <utility>

#include "absl/base/internal/spinlock_wait.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "google/protobuf/generated_message_reflection.h"
#include "grpc/grpc.h"

const char* Options() asm("__tsan_default_options");
const char* Options() { return "halt_on_error=1:report_thread_leaks=0:die_after_fork=0"; }

const char* Suppressions() asm("__tsan_default_suppressions");
const char* Suppressions() {
  return "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgrpc++.so\n"
         "called_from_lib:libgpr.so\n"
         "called_from_lib:libprotobuf.so\n"
         "called_from_lib:libabsl_cord.so\n"
         "called_from_lib:libabsl_cord_internal.so\n"
         "called_from_lib:libabsl_status.so\n"
         "called_from_lib:libcrypto.so\n";
}

void IgnoreReads(const char* file, int line) asm("AnnotateIgnoreReadsBegin");
void HeedReads(const char* file, int line) asm("AnnotateIgnoreReadsEnd");

namespace {

using absl::synchronization_internal::KernelTimeout;

// The library's version of the caller.
template <typename Function>
[[gnu::noinline]] Function* Original() {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

// While Abseil has a lock in hand, it evaluates the conditions that threads wait for.
struct Unwatched {
  Unwatched() { IgnoreReads(__FILE__, __LINE__); }
  ~Unwatched() { HeedReads(__FILE__, __LINE__); }
};

struct Waiting {
  explicit Waiting(void* lock) : lock(lock) { __tsan_release(lock); }
  ~Waiting() { __tsan_acquire(lock); }

  void* lock;
  Unwatched unwatched;
};

// What was done before any batch of a call started comes before any later completion.
char all_calls = 0;

grpc_event Completed(grpc_event event) {
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(&all_calls);
  return event;
}

}  // namespace

// Where call_once waits for another thread.
uint32_t absl::base_internal::SpinLockWait(std::atomic<uint32_t>* w, int n,
                                           const SpinLockWaitTransition* trans,
                                           SchedulingMode scheduling_mode) {
  static auto* const kOriginal = Original<decltype(SpinLockWait)>();
  const uint32_t state = kOriginal(w, n, trans, scheduling_mode);
  __tsan_acquire(w);
  return state;
}

void absl::Mutex::lock() {
  static auto* const kOriginal = Original<void(Mutex*)>();
  kOriginal(this);
  __tsan_acquire(this);
}

void absl::Mutex::unlock() {
  static auto* const kOriginal = Original<void(Mutex*)>();
  __tsan_release(this);
  const Unwatched unwatched;
  kOriginal(this);
}

void absl::ReleasableMutexLock::Release() { std::exchange(mu_, nullptr)->unlock(); }

bool absl::Mutex::LockWhenCommon(const Condition& cond, KernelTimeout t, bool write) {
  static auto* const kOriginal = Original<bool(Mutex*, const Condition&, KernelTimeout, bool)>();
  const Unwatched unwatched;
  const bool holds = kOriginal(this, cond, t, write);
  __tsan_acquire(this);
  return holds;
}

bool absl::Mutex::AwaitCommon(const Condition& cond, KernelTimeout t) {
  static auto* const kOriginal = Original<bool(Mutex*, const Condition&, KernelTimeout)>();
  const Waiting waiting(this);
  return kOriginal(this, cond, t);
}

bool absl::CondVar::WaitCommon(Mutex* mutex, KernelTimeout t) {
  static auto* const kOriginal = Original<bool(CondVar*, Mutex*, KernelTimeout)>();
  const Waiting waiting(mutex);
  return kOriginal(this, mutex, t);
}

void absl::Notification::Notify() {
  static auto* const kOriginal = Original<void(Notification*)>();
  __tsan_release(&notified_yet_);
  kOriginal(this);
}

bool absl::Notification::WaitForNotificationWithTimeout(Duration timeout) const {
  static auto* const kOriginal = Original<bool(const Notification*, Duration)>();
  return kOriginal(this, timeout) && HasBeenNotified();
}

// The library fills a cache of its own here, so that the real one is published in plain sight.
const std::string& google::protobuf::internal::NameOfDenseEnumSlow(int v,
                                                                   DenseEnumCacheInfo* info) {
  static auto* const kOriginal = Original<decltype(NameOfDenseEnumSlow)>();
  DenseEnumCacheInfo own{{}, info->min_val, info->max_val, info->descriptor_fn};
  const std::string& name = kOriginal(v, &own);
  const std::string** none = nullptr;
  info->cache.compare_exchange_strong(none, own.cache.load());
  return name;
}

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const kOriginal = Original<decltype(grpc_call_start_batch)>();
  __tsan_release(&all_calls);
  return kOriginal(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const kOriginal = Original<decltype(grpc_completion_queue_next)>();
  return Completed(kOriginal(cq, deadline, reserved));
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  static auto* const kOriginal = Original<decltype(grpc_completion_queue_pluck)>();
  return Completed(kOriginal(cq, tag, deadline, reserved));
}
