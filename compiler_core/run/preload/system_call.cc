// Hooks libc's generic `syscall`, which language runtimes use for calls that an older libc does not
// wrap.

#include <linux/futex.h>
#include <sys/time.h>

#include <ctime>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/file_status.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/random.h"

namespace lockstep::engine::preload {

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
  if (number == SYS_futex && (b & FUTEX_CLOCK_REALTIME) != 0 && d != 0) {
    const timespec deadline = *reinterpret_cast<const timespec*>(d);
    const timespec real = RealDeadline(deadline);
    const long result = Raw(number, a, b, c, &real, e, f);
    if (result == -ETIMEDOUT) DeadlinePassed(deadline);
    return WithErrno(result);
  }
  return WithErrno(RawSyscall(number, a, b, c, d, e, f));
}

}  // namespace lockstep::engine::preload
