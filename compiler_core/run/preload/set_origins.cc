// Notes where each of Python's sets was made, for the SDK (sites/origins.py).
//
// The SDK puts LockstepAllocateSet into the allocation slot of `set` and `frozenset`, through which
// displays, comprehensions and operators make their sets too. It is written in C++ because a
// compiler makes sets by the hundred thousand. The table is a cache: a later set may take the place
// of an earlier one, whose origin is then not known.

#include <sys/types.h>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

// A line of the standard library may make the set for its caller.
constexpr int kDepth = 3;
constexpr size_t kEntries = 1 << 18;

struct Origin {
  const void* set;
  // The references to the code objects are never given up.
  void* codes[kDepth];
  int lines[kDepth];
};

// The interpreter's functions, in the order in which the SDK passes them.
struct Interpreter {
  void* (*allocate)(void* type, ssize_t items);
  void* (*current_frame)();
  void* (*code_of)(void* frame);
  int (*line_of)(void* frame);
  void* (*caller_of)(void* frame);
  void (*release)(void* object);
};

Interpreter python;
Origin* origins;

Origin& EntryOf(const void* set) {
  return origins[Mix(reinterpret_cast<uintptr_t>(set), 0) % kEntries];
}

}  // namespace

extern "C" [[gnu::visibility("default")]] bool LockstepWatchSets(const void* functions) {
  python = *static_cast<const Interpreter*>(functions);
  origins = static_cast<Origin*>(SystemCalloc(kEntries, sizeof(Origin)));
  return origins != nullptr;
}

extern "C" [[gnu::visibility("default")]] void* LockstepAllocateSet(void* type, ssize_t items) {
  Origin origin{};
  // Each frame is running, and so stays alive without a reference.
  void* frame = python.current_frame();
  for (int depth = 0; frame != nullptr; ++depth) {
    origin.codes[depth] = python.code_of(frame);
    origin.lines[depth] = python.line_of(frame);
    frame = depth + 1 < kDepth ? python.caller_of(frame) : nullptr;
    python.release(frame);
  }
  void* set = python.allocate(type, items);
  origin.set = set;
  EntryOf(set) = origin;
  return set;
}

// Returns the code that was running `depth` calls above the making of the set, or null.
extern "C" [[gnu::visibility("default")]] void* LockstepSetOrigin(const void* set, int depth,
                                                                  int* line) {
  const Origin& origin = EntryOf(set);
  if (origin.set != set || depth >= kDepth) return nullptr;
  *line = origin.lines[depth];
  return origin.codes[depth];
}

}  // namespace lockstep::engine::preload
