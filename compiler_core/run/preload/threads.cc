// Hooks the calls with which threads start, wait and wake each other. Each hook tells
// thread_order.h, and converts a deadline on one of the run's clocks (clock.h).

#include <pthread.h>
#include <semaphore.h>

#include <cstring>
#include <new>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/event_log.h"
#include "compiler_core/run/preload/heap.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/imports.h"
#include "compiler_core/run/preload/stack.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// C11's thrd_error and thrd_timedout. An older libc has no <threads.h>.
constexpr int kThreadError = 2;
constexpr int kThreadTimedOut = 4;
// An older version of the condition variables is the first that dlsym finds.
constexpr char kConditionVersion[] = "GLIBC_2.3.2";

std::atomic_flag has_threads;

#if __GLIBC_PREREQ(2, 34)
int Lock(pthread_mutex_t* mutex) { return Next<Lock>("pthread_mutex_lock")(mutex); }
int Unlock(pthread_mutex_t* mutex) { return Next<Unlock>("pthread_mutex_unlock")(mutex); }
#else
// The dlsym of an older libc allocates, and a program's own allocator may take locks.
extern "C" int Lock(pthread_mutex_t* mutex) asm("__pthread_mutex_lock");
extern "C" int Unlock(pthread_mutex_t* mutex) asm("__pthread_mutex_unlock");
#endif

// A program with its own allocator would have hardly any points. Its copies serve instead.
void* CopyAtPoint(void* to, const void* from, size_t size) {
  if (threads_take_turns) ReachPoint(Point::kAllocation);
  return memmove(to, from, size);
}

struct Start {
  void* (*function)(void*);
  void* argument;
  OrderedThread* thread;
};

void* RunThread(void* pointer) {
  const Start start = *static_cast<Start*>(pointer);
  SystemFree(pointer);
  BeginThread(start.thread);
  FillStack();
  void* result = start.function(start.argument);
  EndThread();
  return result;
}

// Calls `wait` with `deadline` converted to the system's clock. `wait` signals a time-out by
// returning `timed_out`, or -1 with ETIMEDOUT.
template <typename Wait>
int WaitUntil(const timespec* deadline, Wait wait, int timed_out = ETIMEDOUT) {
  if (deadline == nullptr) return wait(deadline);
  const timespec real = RealDeadline(*deadline);
  const int result = wait(&real);
  if (result == timed_out || (result == -1 && errno == ETIMEDOUT)) DeadlinePassed(*deadline);
  return result;
}

}  // namespace

HOOK(int, pthread_create, pthread_t* thread, const pthread_attr_t* attributes,
     void* (*function)(void*), void* argument) {
  if (!InRun()) return NEXT(pthread_create)(thread, attributes, function, argument);
  if (!has_threads.test_and_set()) {
    Log(wire::Event::kThread, {});
    if (Shared().threads != kSystemValue && !ServesMalloc())
      RedirectImports("memcpy", reinterpret_cast<void*>(CopyAtPoint));
  }
  void* memory = SystemMalloc(sizeof(Start));
  if (memory == nullptr) return EAGAIN;
  OrderedThread* ordered = BeforeThreadCreation();
  new (memory) Start{function, argument, ordered};
  // libc allocates here. The creator must not park at that point, as the new thread cannot settle
  // before it exists.
  const int error = [&] {
    const NoPoints no_points;
    return NEXT(pthread_create)(thread, attributes, RunThread, memory);
  }();
  if (error != 0) SystemFree(memory);
  AfterThreadCreation(ordered, error == 0);
  return error;
}

HOOK(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  if (!threads_take_turns) return Unlock(mutex);
  const Waking waking(mutex);
  return Unlock(mutex);
}

HOOK(int, pthread_mutex_lock, pthread_mutex_t* mutex) {
  if (!threads_take_turns) return Lock(mutex);
  ReachLock(mutex, __builtin_dwarf_cfa());
  if (const int error = pthread_mutex_trylock(mutex); error != EBUSY) return error;
  // Its owner may be a thread that has just woken, and is about to give it back.
  LetOthersSettle();
  if (const int error = pthread_mutex_trylock(mutex); error != EBUSY) return error;
  const Blocking blocking(mutex);
  return Lock(mutex);
}

namespace {

// Threads that wake together would get the mutex in any order. So each gives the mutex back, and
// takes it again in its turn.
template <typename Wait>
int WaitForCondition(void* condition, pthread_mutex_t* mutex, Wait wait) {
  int error = 0;
  {
    const Blocking blocking(condition, mutex);
    error = wait();
    if (!blocking.is_ordered() || (error != 0 && error != ETIMEDOUT)) return error;
    hook_pthread_mutex_unlock(mutex);
  }
  const int lock_error = hook_pthread_mutex_lock(mutex);
  return lock_error != 0 ? lock_error : error;
}

}  // namespace

HOOK(int, pthread_cond_wait, void* condition, pthread_mutex_t* mutex) {
  return WaitForCondition(condition, mutex, [&] {
    return NEXT(pthread_cond_wait, kConditionVersion)(condition, mutex);
  });
}

HOOK(int, pthread_cond_timedwait, void* condition, pthread_mutex_t* mutex,
     const timespec* deadline) {
  return WaitForCondition(condition, mutex, [&] {
    return WaitUntil(deadline, [&](const timespec* real) {
      return NEXT(pthread_cond_timedwait, kConditionVersion)(condition, mutex, real);
    });
  });
}

HOOK(int, pthread_cond_clockwait, void* condition, pthread_mutex_t* mutex, clockid_t clock,
     const timespec* deadline) {
  return WaitForCondition(condition, mutex, [&] {
    return WaitUntil(deadline, [&](const timespec* real) {
      return NEXT(pthread_cond_clockwait)(condition, mutex, clock, real);
    });
  });
}

#define HOOK_WAKE(name, version)        \
  HOOK(int, name, void* object) {       \
    const Waking waking(object);        \
    return NEXT(name, version)(object); \
  }
HOOK_WAKE(pthread_cond_signal, kConditionVersion)
HOOK_WAKE(pthread_cond_broadcast, kConditionVersion)
HOOK_WAKE(sem_post, nullptr)
HOOK_WAKE(pthread_rwlock_unlock, nullptr)

// For a call that blocks only if `attempt` fails.
#define HOOK_ACQUIRE(name, Pointer, attempt)                      \
  HOOK(int, name, Pointer object) {                               \
    if (!threads_take_turns) return NEXT(name)(object);           \
    ReachLock(object, __builtin_dwarf_cfa());                     \
    if (const ErrnoKeeper keeper; attempt(object) == 0) return 0; \
    const Blocking blocking(object);                              \
    return NEXT(name)(object);                                    \
  }
HOOK_ACQUIRE(sem_wait, sem_t*, sem_trywait)
HOOK_ACQUIRE(pthread_rwlock_rdlock, pthread_rwlock_t*, pthread_rwlock_tryrdlock)
HOOK_ACQUIRE(pthread_rwlock_wrlock, pthread_rwlock_t*, pthread_rwlock_trywrlock)

HOOK(int, pthread_join, pthread_t thread, void** result) {
  const Blocking blocking;
  return NEXT(pthread_join)(thread, result);
}

HOOK(int, pthread_barrier_wait, void* barrier) {
  const Blocking blocking;
  return NEXT(pthread_barrier_wait)(barrier);
}

HOOK(int, sched_yield) {
  if (threads_take_turns) ReachPoint(Point::kYield);
  return static_cast<int>(Raw(SYS_sched_yield));
}

HOOK(int, sem_clockwait, void* semaphore, clockid_t clock, const timespec* deadline) {
  const Blocking blocking(semaphore);
  return WaitUntil(
      deadline, [&](const timespec* real) { return NEXT(sem_clockwait)(semaphore, clock, real); });
}

HOOK(int, pthread_timedjoin_np, pthread_t thread, void** result, const timespec* deadline) {
  const Blocking blocking;
  return WaitUntil(deadline, [&](const timespec* real) {
    return NEXT(pthread_timedjoin_np)(thread, result, real);
  });
}

// libc implements C11's functions with internal calls to pthread's, which the hooks above do not
// see. The types of the two are the same.
#define HOOK_C11(name, parameters, call) \
  HOOK(int, name, LOCKSTEP_UNWRAP parameters) { return (call) == 0 ? 0 : kThreadError; }
HOOK_C11(thrd_create, (pthread_t * thread, void* (*function)(void*), void* argument),
         hook_pthread_create(thread, nullptr, function, argument))
HOOK_C11(mtx_lock, (pthread_mutex_t * mutex), hook_pthread_mutex_lock(mutex))
HOOK_C11(mtx_unlock, (pthread_mutex_t * mutex), hook_pthread_mutex_unlock(mutex))
HOOK_C11(cnd_wait, (void* condition, pthread_mutex_t* mutex),
         hook_pthread_cond_wait(condition, mutex))
HOOK_C11(cnd_signal, (void* condition), hook_pthread_cond_signal(condition))
HOOK_C11(cnd_broadcast, (void* condition), hook_pthread_cond_broadcast(condition))

HOOK(int, thrd_join, pthread_t thread, int* result) {
  const Blocking blocking;
  return NEXT(thrd_join)(thread, result);
}

HOOK(int, cnd_timedwait, void* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  const int error = hook_pthread_cond_timedwait(condition, mutex, deadline);
  if (error == ETIMEDOUT) return kThreadTimedOut;
  return error == 0 ? 0 : kThreadError;
}

HOOK(int, mtx_timedlock, void* mutex, const timespec* deadline) {
  const auto wait = [&](const timespec* real) { return NEXT(mtx_timedlock)(mutex, real); };
  return WaitUntil(deadline, wait, kThreadTimedOut);
}

#define HOOK_TIMED_WAIT(name)                                                                   \
  HOOK(int, name, void* object, const timespec* deadline) {                                     \
    const Blocking blocking(object);                                                            \
    return WaitUntil(deadline, [&](const timespec* real) { return NEXT(name)(object, real); }); \
  }
HOOK_TIMED_WAIT(sem_timedwait)
HOOK_TIMED_WAIT(pthread_mutex_timedlock)
HOOK_TIMED_WAIT(pthread_rwlock_timedrdlock)
HOOK_TIMED_WAIT(pthread_rwlock_timedwrlock)

}  // namespace lockstep::engine::preload
