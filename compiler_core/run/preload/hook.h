#pragma once

// What every part of the preloaded library shares.
//
// A hook is a function that replaces one of libc's. HOOK defines it, NEXT calls the original, and
// Raw makes a system call that bypasses all hooks:
//
//     HOOK(int, closedir, DIR* stream) {
//       Forget(stream);
//       return NEXT(closedir)(stream);
//     }
//
// Hooks can run before any initialiser, inside other allocators, and in the child of a vfork. So
// they do not allocate from the compiler's heap, and the most common ones avoid NEXT, which calls
// dlsym.

#include <dlfcn.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string_view>

#include "compiler_core/run/control.h"
#include "compiler_core/run/raw_call.h"

// Defines a replacement for libc's function `name`. In C++ it is called hook_NAME, and only the
// assembler label is NAME, so it does not clash with the declaration in libc's headers.
#define HOOK(result, name, ...)                                                         \
  extern "C" [[gnu::visibility("default")]] result hook_##name(__VA_ARGS__) asm(#name); \
  extern "C" result hook_##name(__VA_ARGS__)

// Exports the hook `target` under a second name.
#define HOOK_ALIAS(name, target) asm(".globl " #name "\n.set " #name ", " #target)

// Takes the brackets off a list that a macro was given as one argument.
#define LOCKSTEP_UNWRAP(...) __VA_ARGS__

// The original function that the hook `name` replaces. A second argument picks its symbol version.
#define NEXT(name, ...) \
  ::lockstep::engine::preload::Next<hook_##name>(#name __VA_OPT__(, ) __VA_ARGS__)

// glibc's own allocator, for memory that must stay out of the seeded heap.
extern "C" {
void* SystemMalloc(size_t size) asm("__libc_malloc");
void* SystemCalloc(size_t count, size_t size) asm("__libc_calloc");
void* SystemRealloc(void* block, size_t size) asm("__libc_realloc");
void* SystemMemalign(size_t alignment, size_t size) asm("__libc_memalign");
void SystemFree(void* block) asm("__libc_free");
}

namespace lockstep::engine::preload {

template <auto kHook>
decltype(kHook) Next(const char* name, const char* version = nullptr) {
  static std::atomic<void*> cache;
  void* function = cache.load(std::memory_order_relaxed);
  if (function == nullptr) {
    if (version != nullptr) function = dlvsym(RTLD_NEXT, name, version);
    if (function == nullptr) function = dlsym(RTLD_NEXT, name);
    cache.store(function, std::memory_order_relaxed);
  }
  return reinterpret_cast<decltype(kHook)>(function);
}

// Turns the result of Raw into what libc would return.
inline long WithErrno(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

class ErrnoKeeper {
 public:
  ErrnoKeeper() = default;
  ErrnoKeeper(const ErrnoKeeper&) = delete;
  ErrnoKeeper& operator=(const ErrnoKeeper&) = delete;
  ~ErrnoKeeper() { errno = saved_; }

 private:
  int saved_ = errno;
};

// A path that is built without allocating. A path that is too long is truncated.
class PathBuffer {
 public:
  PathBuffer() { data_[0] = '\0'; }
  PathBuffer& operator<<(std::string_view text);
  PathBuffer& operator<<(uint64_t number);

  // Sets the path to the target of a symbolic link. Returns false if the link cannot be read.
  bool ReadLink(const char* link);
  // Sets the path to that of an open file, or to the working directory for AT_FDCWD.
  bool ReadPathOf(int fd);
  void Shorten(size_t size) { data_[size_ = size] = '\0'; }
  void Clear() { Shorten(0); }

  const char* c_str() const { return data_; }
  std::string_view view() const { return {data_, size_}; }

 private:
  size_t size_ = 0;
  char data_[PATH_MAX];
};

// The run's control block. Outside a run it is all zero, which leaves everything to the system.
Control& Shared();
// The run's folder. Empty outside a run.
std::string_view RunFolder();
inline bool InRun() { return !RunFolder().empty(); }

int RealProcessId();
// For a follower (follower.h): makes RealProcessId return the id of the process that it follows.
void ActAs(int process);
// The system's clock, in nanoseconds.
int64_t RealTime(int clock);
// This is the clock that clock_getcpuclockid would name.
inline int64_t CpuTimeOfProcess(int process) { return RealTime(~process * 8 + 2); }
// Opens a file of any thread for reading, such as "/stat" for /proc/ID/task/ID/stat.
long OpenOfTask(int id, std::string_view name);
bool IsWithin(std::string_view path, std::string_view folder);
std::string_view BaseName(std::string_view path);
// Whether an entry of the environment is that of the variable `name`.
bool Defines(std::string_view entry, std::string_view name);
// The value of the variable `name`, or null.
const char* FindVariable(char* const* environment, std::string_view name);
// Whether `name` is one of the space-separated `words`, or, with `prefix`, starts with one. A word
// that begins with a star, such as "*-opt", matches the end of a name.
bool IsListed(std::string_view name, std::string_view words, bool prefix = false);

}  // namespace lockstep::engine::preload
