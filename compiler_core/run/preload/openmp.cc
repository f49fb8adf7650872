// GCC's OpenMP runtime waits and wakes without libc, so the hooks of threads.cc see nothing of it.
// These hooks give its threads points (thread_order.h) instead: as each begins its share of a
// parallel region, when it has taken a piece of a loop, and before a critical section.

#include <array>

#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

// The runtime's function `name`, as the code at `caller` would have got it. A process may have
// several such runtimes, each visible only to the modules that need it.
void* Original(const char* name, void* caller) {
  struct Known {
    const char* name;
    void* caller;
    void* function;
  };
  [[gnu::tls_model("initial-exec")]] static thread_local std::array<Known, 4> latest;
  Known& known = latest[Mix(reinterpret_cast<uintptr_t>(caller), 0) % latest.size()];
  if (known.name == name && known.caller == caller) return known.function;
  const NoPoints no_points;
  void* function = dlsym(RTLD_NEXT, name);
  if (Dl_info module{}; function == nullptr && dladdr(caller, &module) != 0) {
    void* handle = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    function = dlsym(handle, name);
    dlclose(handle);
  }
  known = {name, caller, function};
  return function;
}

#define ORIGINAL(name, caller) reinterpret_cast<decltype(&hook_##name)>(Original(#name, caller))

struct Share {
  void (*work)(void*);
  void* data;
};

void RunShare(void* pointer) {
  {
    const Blocking until_all_have_come;
  }
  NoteStartOfWork();
  static_cast<Share*>(pointer)->work(static_cast<Share*>(pointer)->data);
}

}  // namespace

// Up to six integers follow the work and its data, and are passed on unread.
#define HOOK_REGION(name)                                                                   \
  HOOK(void, name, void (*work)(void*), void* data, long a, long b, long c, long d, long e, \
       long f) {                                                                            \
    Share share{work, data};                                                                \
    ORIGINAL(name, reinterpret_cast<void*>(work))(RunShare, &share, a, b, c, d, e, f);      \
  }
HOOK_REGION(GOMP_parallel)
HOOK_REGION(GOMP_parallel_sections)
HOOK_REGION(GOMP_parallel_loop_dynamic)
HOOK_REGION(GOMP_parallel_loop_guided)
HOOK_REGION(GOMP_parallel_loop_nonmonotonic_dynamic)
HOOK_REGION(GOMP_parallel_loop_nonmonotonic_guided)
HOOK_REGION(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

#define HOOK_NEXT_PIECE(name)                                                     \
  HOOK(bool, name, long* start, long* end) {                                      \
    const bool has_one = ORIGINAL(name, __builtin_return_address(0))(start, end); \
    if (threads_take_turns && has_one) ReachPoint(Point::kLock);                  \
    return has_one;                                                               \
  }
HOOK_NEXT_PIECE(GOMP_loop_dynamic_next)
HOOK_NEXT_PIECE(GOMP_loop_nonmonotonic_dynamic_next)
HOOK_NEXT_PIECE(GOMP_loop_ull_nonmonotonic_dynamic_next)

// Sections without a name share one lock, for which this variable stands.
HOOK(void, GOMP_critical_start) {
  static constexpr char kLock = 0;
  if (threads_take_turns) ReachLock(&kLock, __builtin_dwarf_cfa());
  ORIGINAL(GOMP_critical_start, __builtin_return_address(0))();
}

HOOK(void, GOMP_critical_name_start, void** name) {
  if (threads_take_turns) ReachLock(static_cast<void*>(name), __builtin_dwarf_cfa());
  ORIGINAL(GOMP_critical_name_start, __builtin_return_address(0))(name);
}

}  // namespace lockstep::engine::preload
