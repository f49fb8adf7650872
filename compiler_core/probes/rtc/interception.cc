// Redirects calls of NVRTC and hipRTC to the wrappers in liblockstep_rtc.so (hooks.cc). This file
// is linked into the preloaded library.
//
// A program that links against the compiler reaches the hooks at the end of this file. A program
// that loads it with dlopen, as Python does, would bypass those, so dlsym is replaced as well.

#include <link.h>

#include <cstring>

#include "compiler_core/run/preload/heap.h"
#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

using LookUp = void*(void*, const char*);
using Strings = const char* const*;

LookUp* RealLookUp() {
  static std::atomic<void*> cache;
  for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (cache.load(std::memory_order_relaxed) == nullptr)
      cache = dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<LookUp*>(cache.load(std::memory_order_relaxed));
}

// Compares by hand, since sanitizers call dlsym before their own `strcmp` works.
bool IsWatched(const char* name) {
  for (const char* watched : {"nvrtcCreateProgram", "nvrtcCompileProgram", "hiprtcCreateProgram",
                              "hiprtcCompileProgram"}) {
    for (const char* at = name; at != nullptr && *at == *watched; ++at, ++watched) {
      if (*at == '\0') return true;
    }
  }
  return false;
}

bool IsOurs(void* function) {
  Dl_info own{};
  Dl_info other{};
  return dladdr(reinterpret_cast<void*>(IsOurs), &own) != 0 && dladdr(function, &other) != 0 &&
         own.dli_fbase == other.dli_fbase;
}

void* Wrap(const char* name, void* real) {
  if (real == nullptr || !InRun()) return real;
  PathBuffer path;
  const std::string_view tap = Shared().tap;
  path << std::string_view(tap.data(), tap.size() - BaseName(tap).size()) << "liblockstep_rtc.so";
  LockstepPauseHeap(1);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* wrap = library != nullptr ? RealLookUp()(library, "LockstepWrapRtc") : nullptr;
  LockstepPauseHeap(-1);
  return wrap != nullptr ? reinterpret_cast<void* (*)(const char*, void*)>(wrap)(name, real) : real;
}

void* FindIn(const char* path, const char* name) {
  void* handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* found = RealLookUp()(handle, name);
  dlclose(handle);
  return IsOurs(found) ? nullptr : found;
}

// Returns the function that `caller` would find if this library did not define one. It may lie in a
// library that is visible only to the caller.
void* FindFor(void* caller, const char* name) {
  Dl_info place{};
  void* real = dladdr(caller, &place) != 0 ? FindIn(place.dli_fname, name) : nullptr;
  return real != nullptr ? real : RealLookUp()(RTLD_NEXT, name);
}

void* LookUpWatched(void* handle, const char* name) {
  void* found = RealLookUp()(handle, name);
  return Wrap(name, IsOurs(found) ? FindFor(__builtin_return_address(0), name) : found);
}

template <typename Function>
Function* Linked(const char* name, void* caller) {
  void* real = FindFor(caller, name);
  // After a tail call, the return address is not in the library that linked the compiler. So search
  // all loaded libraries.
  for (const link_map* loaded = _r_debug.r_map; real == nullptr && loaded != nullptr;
       loaded = loaded->l_next)
    real = FindIn(loaded->l_name, name);
  return reinterpret_cast<Function*>(Wrap(name, real));
}

}  // namespace

// Returns the function that is to serve a call of dlsym. The real dlsym decides what RTLD_NEXT and
// RTLD_DEFAULT mean by its return address. So the replacement is written in assembly: it calls this
// function, and then jumps to the result with the caller's return address intact.
extern "C" [[gnu::used]] LookUp* LockstepChooseLookUp(void* handle, const char* name) {
  return handle != RTLD_NEXT && IsWatched(name) ? LookUpWatched : RealLookUp();
}

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  endbr64
  push %rdi
  push %rsi
  push %rsi
  call LockstepChooseLookUp
  pop %rsi
  pop %rsi
  pop %rdi
  jmp *%rax
  .size dlsym, . - dlsym
  .popsection
)");
#elif defined(__aarch64__)
// The hint is "bti c", and x16 is the register that such a landing pad accepts a jump from.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, %function
dlsym:
  hint 34
  stp x0, x1, [sp, -32]!
  str x30, [sp, 16]
  bl LockstepChooseLookUp
  mov x16, x0
  ldr x30, [sp, 16]
  ldp x0, x1, [sp], 32
  br x16
  .size dlsym, . - dlsym
  .popsection
)");
#endif

#define HOOK_RTC(prefix)                                                                           \
  HOOK(int, prefix##CreateProgram, void** program, const char* text, const char* name, int count,  \
       Strings headers, Strings names) {                                                           \
    return Linked<decltype(hook_##prefix##CreateProgram)>(                                         \
        #prefix "CreateProgram", __builtin_return_address(0))(program, text, name, count, headers, \
                                                              names);                              \
  }                                                                                                \
  HOOK(int, prefix##CompileProgram, void* program, int count, Strings options) {                   \
    return Linked<decltype(hook_##prefix##CompileProgram)>(                                        \
        #prefix "CompileProgram", __builtin_return_address(0))(program, count, options);           \
  }
HOOK_RTC(nvrtc)
HOOK_RTC(hiprtc)

}  // namespace lockstep::engine::preload
