// GCC's OpenMP runtime waits and wakes without libc, so the hooks of threads.cc see nothing of it.
// These hooks give its threads points (thread_order.h) instead: as each begins its share of a
// parallel region, when it has taken a piece of a loop, and before a critical section.

#include <link.h>

#include <algorithm>
#include <array>

#include "compiler_core/run/preload/call_stack.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/thread_order.h"

namespace lockstep::engine::preload {
namespace {

constexpr auto kHooked = std::to_array<std::string_view>({
    "GOMP_parallel",
    "GOMP_parallel_sections",
    "GOMP_parallel_loop_dynamic",
    "GOMP_parallel_loop_guided",
    "GOMP_parallel_loop_nonmonotonic_dynamic",
    "GOMP_parallel_loop_nonmonotonic_guided",
    "GOMP_parallel_loop_maybe_nonmonotonic_runtime",
    "GOMP_loop_dynamic_next",
    "GOMP_loop_nonmonotonic_dynamic_next",
    "GOMP_loop_ull_nonmonotonic_dynamic_next",
    "GOMP_critical_start",
    "GOMP_critical_name_start",
});

// The runtime's functions, as one module's code would have got them. A process may have several
// runtimes, each visible only to the modules that need it.
struct Runtime {
  uintptr_t begin;
  // This is set last.
  std::atomic<uintptr_t> end;
  std::array<void*, kHooked.size()> functions;
};

std::array<Runtime, 256> runtimes;
std::atomic<size_t> runtime_count;

// A handle of the module at `path` if that leads to a runtime. It is never closed.
void* HandleWithRuntime(const char* path) {
  void* handle = path[0] != '\0' ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return handle != nullptr && dlsym(handle, kHooked[0].data()) != nullptr ? handle : nullptr;
}

void* HandleFor(const Module& module) {
  if (dlsym(RTLD_NEXT, kHooked[0].data()) != nullptr) return RTLD_NEXT;
  if (void* handle = HandleWithRuntime(module.path)) return handle;
  // The module leaves it to the one that loaded it to bring a runtime.
  const char* path = "";
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* found) {
        if (!IsListed(BaseName(info->dlpi_name), "libgomp libomp libiomp", /*prefix=*/true))
          return 0;
        *static_cast<const char**>(found) = info->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  return HandleWithRuntime(path);
}

// All functions are looked up at once, by the thread that begins a module's first region. The
// others could not do that while a library's constructor runs the region, and holds the loader's
// lock.
void* Original(size_t index, void* caller) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  for (size_t i = 0; i < std::min(runtime_count.load(), runtimes.size()); ++i) {
    if (address < runtimes[i].end && address >= runtimes[i].begin)
      return runtimes[i].functions[index];
  }
  const NoPoints no_points;
  const Module module = ModuleOf(address);
  void* handle = HandleFor(module);
  if (const size_t free = runtime_count++; free < runtimes.size()) {
    std::ranges::transform(kHooked, runtimes[free].functions.begin(),
                           [&](std::string_view name) { return dlsym(handle, name.data()); });
    runtimes[free].begin = module.begin;
    runtimes[free].end = module.end;
  }
  return dlsym(handle, kHooked[index].data());
}

consteval size_t IndexOf(std::string_view name) {
  const size_t index = std::ranges::find(kHooked, name) - kHooked.begin();
  return kHooked[index].empty() ? 0 : index;  // A name that is not listed does not compile.
}

#define ORIGINAL(name, caller) \
  reinterpret_cast<decltype(&hook_##name)>(Original(IndexOf(#name), caller))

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
