#include "compiler_core/run/preload/processor.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "compiler_core/run/preload/elf_program.h"
#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/signals.h"
#include "compiler_core/run/preload/speed.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <fcntl.h>
#endif

namespace lockstep::engine::preload {
namespace {

bool traps_cycles;

void SetCycleTrap(bool on) {
  if (traps_cycles) Raw(SYS_prctl, PR_SET_TSC, on ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
}

#ifdef __x86_64__

constexpr uint32_t Bits(std::initializer_list<int> numbers) {
  uint32_t bits = 0;
  for (const int number : numbers) bits |= 1U << number;
  return bits;
}

// Turns this processor's answer to CPUID into that of Control::Machine::processor. The vendor
// stays, and so do the leaves that describe caches and cores. Features are only ever taken away.
void MakeOlder(uint32_t leaf, uint32_t subleaf, std::array<uint32_t, 4>& answer) {
  // FSGSBASE, BMI1, AVX2, SMEP, BMI2, RDSEED, ADX and SMAP; then ERMS, or CLFLUSHOPT and SHA.
  constexpr uint32_t kOfBoth = Bits({0, 3, 5, 7, 8, 18, 19, 20});
  const OlderProcessor& older = kOlderProcessors[Shared().machine.processor - 1];
  auto& [a, b, c, d] = answer;
  if (leaf == 1) a = older.signature;
  if (leaf == 7 && subleaf == 0)
    answer = {0, b & (kOfBoth | (older.is_amd ? Bits({23, 29}) : Bits({9}))), 0, 0};
  if (leaf == 0xd && subleaf == 1) a &= older.is_amd ? 0xf : 1;
  if (leaf == 0x80000001 && older.is_amd) a = older.signature;
  if (leaf == 0x80000008) b &= 1;  // CLZERO.
  if (leaf >= 0x80000002 && leaf <= 0x80000004)
    memcpy(answer.data(), older.name.data() + (leaf - 0x80000002) * sizeof answer, sizeof answer);
  // These describe only features that the older processors lack.
  constexpr std::array kNewerLeaves = {0x14U, 0x19U, 0x1dU, 0x1eU, 0x24U, 0x80000021U};
  if ((leaf == 7 && subleaf != 0) || std::ranges::count(kNewerLeaves, leaf) != 0) answer = {};
}

bool traps_cpuid;

uint64_t TrueCycles() {
  const UntrappedCycles untrapped;
  return __builtin_ia32_rdtsc();
}

bool OnFault(const siginfo_t& info, ucontext_t& context) {
  // A privileged instruction faults with this code, and its bytes can then be read.
  if (info.si_code != SI_KERNEL) return false;
  greg_t* all = context.uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(all[REG_RIP]);
  const std::optional<Answer> answer = AnswerTo(code, all[REG_RAX], all[REG_RCX], [&] {
    // The kernel's own code needs the true counter, to tell libc the true time.
    const bool is_kernels = all[REG_RIP] - getauxval(AT_SYSINFO_EHDR) < kLargestVdso;
    return is_kernels ? TrueCycles() : ShownCycles(TrueCycles());
  });
  if (answer) answer->Apply(all[REG_RAX], all[REG_RBX], all[REG_RCX], all[REG_RDX], all[REG_RIP]);
  return answer.has_value();
}

#endif

}  // namespace

#ifdef __x86_64__
Answer AnswerToCpuid(uint32_t leaf, uint32_t subleaf) {
  Answer answer{.length = 2, .sets_b = true, .sets_c = true};
  auto& [a, b, c, d] = answer.values;
  if (traps_cpuid) Raw(SYS_arch_prctl, ARCH_SET_CPUID, 1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  if (traps_cpuid) Raw(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  if (Shared().machine.processor != 0) MakeOlder(leaf, subleaf, answer.values);
  return answer;
}
#endif

void TrapInstructions() {
#ifdef __x86_64__
  if (Shared().machine.processor == 0 && !ShowsOtherCycles()) return;
  // Go installs its handlers without libc.
  const long self = Raw(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  const ProgramKind kind = KindOfProgram(self);
  Raw(SYS_close, self);
  if (!LoadsThisLibrary(kind)) return;
  // A program may catch the overflow of its stack.
  Intercept(SIGSEGV, OnFault, SA_ONSTACK);
  traps_cpuid = Shared().machine.processor != 0;
  if (traps_cpuid) Raw(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  traps_cycles = ShowsOtherCycles();
  SetCycleTrap(true);
#endif
}

UntrappedCycles::UntrappedCycles() { SetCycleTrap(false); }
UntrappedCycles::~UntrappedCycles() { SetCycleTrap(true); }

// libc starts the shell for these two without going through the hooks for exec.
HOOK(int, system, const char* command) {
  const UntrappedCycles untrapped;
  return NEXT(system)(command);
}

HOOK(void*, popen, const char* command, const char* mode) {
  const UntrappedCycles untrapped;
  return NEXT(popen)(command, mode);
}

}  // namespace lockstep::engine::preload
