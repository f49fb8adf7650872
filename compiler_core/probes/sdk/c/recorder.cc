// liblockstep_probe.so: records the stages that a compiler reports through lockstep_probe.h. Each
// process gets one stage file. The compiler's heap and its errno stay as they were.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>

#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/sdk/c/lockstep_probe.h"
#include "compiler_core/trace/message.h"
#include "compiler_core/trace/stage_writer.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

std::mutex writer_mutex;
// Never destroyed, since a program may compile while it exits.
StageWriter* process_writer = nullptr;
// The process that made the writer. A forked child must not write into its parent's file.
long writer_process = 0;

template <typename Write>
void WithWriter(const Write& write) {
  const int saved_errno = errno;
  const UnseededHeap unseeded;
  const std::scoped_lock lock(writer_mutex);
  if (const long process = syscall(SYS_getpid); process != writer_process) {
    process_writer = new StageWriter;
    writer_process = process;
  }
  write(*process_writer);
  errno = saved_errno;
}

std::string_view OrEmpty(const char* text) { return text != nullptr ? text : ""; }

void BeginStage(const char* name) {
  WithWriter([&](StageWriter& writer) { writer.Running(OrEmpty(name)); });
}

void EndStage(const char* name, const char* function, const char* ir, size_t size) {
  const std::string_view text(ir, size);
  const uint64_t digest = llvm_probe::HashBytes(text) | 1;
  WithWriter([&](StageWriter& writer) {
    writer.Stage(OrEmpty(name), OrEmpty(function), {digest, digest}, 0);
    if (writer.Captures(OrEmpty(function))) writer.Text(text);
    writer.Running("");
  });
}

}  // namespace

// This function keeps its name and type in every version, so that it can refuse another one.
extern "C" [[gnu::visibility("default")]] const void* LockstepConnectProbe(int api) {
  static constexpr LockstepProbeCalls kCalls = {BeginStage, EndStage};
  const char* run = getenv(wire::kRunVariable);
  if (run == nullptr) return nullptr;
  if (api == LOCKSTEP_PROBE_API) return &kCalls;
  const UnseededHeap unseeded;
  const std::string what = std::string(program_invocation_short_name) +
                           " was built with a lockstep_probe.h for api " + std::to_string(api) +
                           ", and this Lockstep supports api " + std::to_string(LOCKSTEP_PROBE_API);
  SendReport(run, {"failure", {{"what", what}, {"essential", "1"}}});
  return nullptr;
}

}  // namespace lockstep::engine
