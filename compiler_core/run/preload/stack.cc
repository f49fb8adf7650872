#include "compiler_core/run/preload/stack.h"

#include <alloca.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/process.h"
#include "compiler_core/run/preload/process_state.h"
#include "compiler_core/run/preload/signals.h"

namespace lockstep::engine::preload {
namespace {

// Threads may have small stacks, and every process pays for what is filled.
constexpr size_t kFilledInThread = 4 << 10;
constexpr size_t kFilledInMain = 64 << 10;

using Main = int (*)(int, char**, char**);
Main real_main;

template <size_t kSize>
[[gnu::noinline]] void Fill() {
  if (Shared().fills_memory == 0) return;
  char below[kSize];
  memset(below, Shared().stack_fill, kSize);
  asm volatile("" : : "r"(below) : "memory");
}

#ifdef __x86_64__

constexpr size_t kScrubbed = 16 << 10;
constexpr uint8_t kBreakpoint = 0xcc;
// A call costs two signals. These keep a run within a few seconds of its usual time.
constexpr uint32_t kMostCallsOfOne = 20'000;
constexpr uint32_t kMostCalls = 200'000;
constexpr size_t kMostFunctions = 1 << 20;

struct Function {
  uint8_t* start;
  uint8_t first_byte;
  uint32_t calls;
};

// Sorted by address.
std::span<Function> functions;
std::atomic<uint32_t> calls;
// The function whose first instruction this thread is stepping over.
[[gnu::tls_model("initial-exec")]] thread_local Function* stepping;
char handler_stack[64 << 10];

// dladdr would also tell, but it searches all symbols of a module, and cc1 exports tens of
// thousands.
bool IsInCode(const uint8_t* address) {
  const auto holds = [](dl_phdr_info* module, size_t /*size*/, void* wanted) -> int {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(wanted) - module->dlpi_addr;
    return std::ranges::any_of(
        std::span(module->dlpi_phdr, module->dlpi_phnum), [&](const ElfW(Phdr) & segment) {
          return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
                 offset - segment.p_vaddr < segment.p_memsz;
        });
  };
  return dl_iterate_phdr(holds, const_cast<uint8_t*>(address)) != 0;
}

// A compiler moves a function's rare paths elsewhere, and reaches those by a jump. Their data may
// lie below the stack pointer. So the stack is only scrubbed right after a call of the function.
bool WasJustCalled(const uint8_t* start, const uint8_t* const* stack) {
  if (reinterpret_cast<uintptr_t>(stack) % 16 != 8) return false;
  const uint8_t* after = *stack;
  if (!IsInCode(after)) return false;
  if (after[-5] != 0xe8) return true;
  int32_t distance = 0;
  memcpy(&distance, after - sizeof distance, sizeof distance);
  const uint8_t* callee = after + distance;
  return callee == start || !std::ranges::binary_search(functions, callee, {}, &Function::start);
}

bool OnTrap(const siginfo_t& /*info*/, ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  if (stepping != nullptr) {
    if (++stepping->calls < kMostCallsOfOne && ++calls < kMostCalls) *stepping->start = kBreakpoint;
    stepping = nullptr;
    SetSingleStep(context, false);
    return true;
  }
  auto* start = reinterpret_cast<uint8_t*>(registers[REG_RIP] - 1);
  const auto function = std::ranges::lower_bound(functions, start, {}, &Function::start);
  if (function == functions.end() || function->start != start) return false;
  auto* stack = reinterpret_cast<uint8_t*>(registers[REG_RSP]);
  // In other threads, this handler itself runs in the place that would be filled.
  const auto* here = reinterpret_cast<const char*>(&context);
  if (here >= handler_stack && here < std::end(handler_stack) &&
      WasJustCalled(start, reinterpret_cast<const uint8_t* const*>(stack)))
    memset(stack - kScrubbed, Shared().stack_fill, kScrubbed);
  *start = function->first_byte;
  --registers[REG_RIP];
  stepping = &*function;
  SetSingleStep(context, true);
  return true;
}

// Even a stripped module has a table of its functions, for unwinding.
int ListFunctions(dl_phdr_info* module, size_t /*size*/, void* /*data*/) {
  if (IsListed(BaseName(module->dlpi_name),
               "libc. libm. libdl. libpthread librt. ld- linux-vdso liblockstep libgcc_s libstdc++",
               /*prefix=*/true))
    return 0;
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  for (const ElfW(Phdr) & segment : segments) {
    const uintptr_t start = module->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        Raw(SYS_mprotect, start / 4096 * 4096, start % 4096 + segment.p_memsz,
            PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
      return 0;
  }
  const auto table = std::ranges::find(segments, ElfW(Word){PT_GNU_EH_FRAME}, &ElfW(Phdr)::p_type);
  if (table == segments.end()) return 0;
  auto* header = reinterpret_cast<uint8_t*>(module->dlpi_addr + table->p_vaddr);
  // The version and the three encodings that every linker uses.
  if (memcmp(header, "\x01\x1b\x03\x3b", 4) != 0) return 0;
  const auto* words = reinterpret_cast<const int32_t*>(header);
  for (int32_t i = 0; i < words[2] && functions.size() < kMostFunctions; ++i) {
    uint8_t* start = header + words[3 + 2 * i];
    if (*start == kBreakpoint) continue;
    functions = {functions.data(), functions.size() + 1};
    functions.back() = {start, *start};
  }
  return 0;
}

void StartScrubbing() {
  if (Shared().scrubbed_program == 0 || NumberOfThisProgram() != Shared().scrubbed_program) return;
  const long memory = Raw(SYS_mmap, 0, kMostFunctions * sizeof(Function), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory < 0) return;
  functions = {reinterpret_cast<Function*>(memory), 0};
  dl_iterate_phdr(ListFunctions, nullptr);
  std::ranges::sort(functions, {}, &Function::start);
  const stack_t own{.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
  Raw(SYS_sigaltstack, &own, nullptr);
  Intercept(SIGTRAP, OnTrap, SA_ONSTACK);
  for (const Function& function : functions) *function.start = kBreakpoint;
}

#else

void StartScrubbing() {}

#endif

int RunMain(int count, char** arguments, char** environment) {
  asm volatile("" : : "r"(alloca(Shared().stack_shift)) : "memory");
  StartScrubbing();
  Fill<kFilledInMain>();
  const int status = real_main(count, arguments, environment);
  // A tail call would undo the move.
  asm volatile("" : : : "memory");
  return status;
}

}  // namespace

void FillStack() { Fill<kFilledInThread>(); }

HOOK(int, __libc_start_main, Main main, int count, char** arguments, void* start, void* finish,
     void* finish_loader, void* stack_end) {
  real_main = main;
  return NEXT(__libc_start_main)(RunMain, count, arguments, start, finish, finish_loader,
                                 stack_end);
}

}  // namespace lockstep::engine::preload
