// Tells ThreadSanitizer what the prebuilt libraries do not: Abseil's locks use futexes, which it
// cannot see. Each function here stands in front of Abseil's own.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

const char* Options() asm("__tsan_default_options");
const char* Options() { return "halt_on_error=1:report_thread_leaks=0:die_after_fork=0"; }

// gRPC hands work between its threads through atomics that were compiled without the sanitizer.
const char* Suppressions() asm("__tsan_default_suppressions");
const char* Suppressions() {
  return "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgrpc++.so\n"
         "called_from_lib:libgpr.so\n";
}

void IgnoreReads(const char* file, int line) asm("AnnotateIgnoreReadsBegin");
void HeedReads(const char* file, int line) asm("AnnotateIgnoreReadsEnd");

namespace {

using absl::synchronization_internal::KernelTimeout;

// Abseil's version of the caller.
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

}  // namespace

#ifdef ABSL_HAVE_THREAD_SANITIZER
void absl::Mutex::Dtor() {}
#endif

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
