#include "compiler_core/run/preload/turn_log.h"

#include <fcntl.h>

#include "compiler_core/run/preload/call_stack.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/process.h"
#include "compiler_core/run/preload/thread_order.h"
#include "compiler_core/run/stack_files.h"

namespace lockstep::engine::preload {
namespace {

constexpr uint32_t kMostTurns = 20'000;
constexpr uint32_t kMostStacks = 500;

std::atomic<uint32_t> turns;
std::atomic<uint32_t> stacks;

void SaveStackOnce(uint64_t key) {
  PathBuffer name;
  name << kTurnStackFile << "." << key;
  if (stacks < kMostStacks && SaveStack(name.view())) ++stacks;
}

void Append(uint32_t thread, const void* lock, uint64_t key) {
  static const uint32_t program = NumberOfThisProgram();
  const Turn turn{program, thread, reinterpret_cast<uintptr_t>(lock), key};
  PathBuffer path;
  path << RunFolder() << "/" << kTurnsFile;
  const long file =
      Raw(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  Raw(SYS_write, file, &turn, sizeof turn);
  Raw(SYS_close, file);
}

bool HasRoom() { return kReadsStacks && Shared().logs_turns != 0 && turns++ < kMostTurns; }

}  // namespace

void LogCreation() {
  const NoPoints no_points;
  if (HasRoom()) SaveStackOnce(ThisProcess().hash);
}

void LogStart(uint32_t thread) {
  if (HasRoom()) Append(thread, nullptr, ThisProcess().hash);
}

void LogLock(uint32_t thread, const void* lock, const void* frame) {
  if (!HasRoom()) return;
  const NoPoints no_points;
  const uint64_t key = Mix(CallerOf(frame), reinterpret_cast<uintptr_t>(lock));
  SaveStackOnce(key);
  Append(thread, lock, key);
}

}  // namespace lockstep::engine::preload
