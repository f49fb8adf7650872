// Hooks libc's generic `syscall`, which language runtimes use for calls that an older libc does not
// wrap.

#include <linux/futex.h>
#include <sys/time.h>

#include <ctime>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/file_status.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/machine.h"
#include "compiler_core/run/preload/random.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// Rust's standard library and C++'s futures wait and wake in this way.
long Futex(long word, long operation, long value, long limit, long other, long mask) {
  const long command = operation & FUTEX_CMD_MASK;
  const auto* object = reinterpret_cast<const void*>(word);
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) {
    const Waking waking(object);
    return Raw(SYS_futex, word, operation, value, limit, other, mask);
  }
  const Blocking blocking(object);
  if (command == FUTEX_WAIT || limit == 0)
    return Raw(SYS_futex, word, operation, value, limit, other, mask);
  const timespec deadline = *reinterpret_cast<const timespec*>(limit);
  const timespec real = RealDeadline(deadline);
  const long result = Raw(SYS_futex, word, operation, value, &real, other, mask);
  if (result == -ETIMEDOUT) DeadlinePassed(deadline);
  return result;
}

}  // namespace

// libc declares the arguments as variadic. On x86-64 and AArch64 they are passed just as named ones
// are.
HOOK(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_getrandom) {
    FillRandom(reinterpret_cast<void*>(a), b);
    return b;
  }
  // The calls below reach this library's own hooks, since it is linked with -Bsymbolic-functions.
  if (number == SYS_clock_gettime)
    return clock_gettime(static_cast<clockid_t>(a), reinterpret_cast<timespec*>(b));
  if (number == SYS_gettimeofday && a != 0)
    return gettimeofday(reinterpret_cast<timeval*>(a), reinterpret_cast<struct timezone*>(b));
#ifdef SYS_time
  if (number == SYS_time) return time(reinterpret_cast<time_t*>(a));
#endif
  if (number == SYS_statx) {
    return StatExtended(static_cast<int>(a), reinterpret_cast<const char*>(b), static_cast<int>(c),
                        d, reinterpret_cast<struct statx*>(e));
  }
  if (number == SYS_futex) return WithErrno(Futex(a, b, c, d, e, f));
  if (number == SYS_sched_getaffinity) {
    const long size = Raw(number, a, b, c);
    if (size > 0) ShowCpus({reinterpret_cast<uint8_t*>(c), static_cast<size_t>(size)});
    return WithErrno(size);
  }
  return WithErrno(RawSyscall(number, a, b, c, d, e, f));
}

}  // namespace lockstep::engine::preload
