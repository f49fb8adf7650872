#pragma once

// System calls for guest code that replaces libc's functions, or runs before libc is loaded.

#include <sys/syscall.h>

namespace lockstep::engine {

// The number of this call is newer than some distributions' headers.
#ifdef __x86_64__
constexpr int kRseq = 334;
#else
constexpr int kRseq = 293;
#endif

inline long RawSyscall(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                       long f = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
#else
#error "Lockstep needs x86-64 or AArch64"
#endif
}

// A system call that no hook sees. Returns -errno on failure and leaves errno alone.
template <typename... Arguments>
long Raw(long number, Arguments... arguments) {
  return RawSyscall(number, (long)arguments...);
}

}  // namespace lockstep::engine
