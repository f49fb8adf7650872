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

using Registers = std::array<uint32_t, 4>;

constexpr uint32_t Bits(std::initializer_list<int> numbers) {
  uint32_t bits = 0;
  for (const int number : numbers) bits |= 1U << number;
  return bits;
}

// Turns this processor's answer to CPUID into that of Control::Machine::processor. The vendor
// stays, and so do the leaves that describe caches and cores. Features are only ever taken away.
void MakeOlder(uint32_t leaf, uint32_t subleaf, Registers& answer) {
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

// A privileged instruction faults with SI_KERNEL, and its bytes can then be read.
bool IsAt(const siginfo_t& info, const ucontext_t& context, std::string_view instruction) {
  const auto* code = reinterpret_cast<const char*>(context.uc_mcontext.gregs[REG_RIP]);
  return info.si_code == SI_KERNEL && code[0] == instruction[0] && code[1] == instruction[1] &&
         (instruction.size() == 2 || code[2] == instruction[2]);
}

bool AnswerCpuid(const siginfo_t& info, ucontext_t& context) {
  if (!IsAt(info, context, "\x0f\xa2")) return false;
  greg_t* registers = context.uc_mcontext.gregs;
  const auto leaf = static_cast<uint32_t>(registers[REG_RAX]);
  const auto subleaf = static_cast<uint32_t>(registers[REG_RCX]);
  Registers answer{};
  Raw(SYS_arch_prctl, ARCH_SET_CPUID, 1);
  __cpuid_count(leaf, subleaf, answer[0], answer[1], answer[2], answer[3]);
  Raw(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  MakeOlder(leaf, subleaf, answer);
  for (size_t i = 0; const int name : {REG_RAX, REG_RBX, REG_RCX, REG_RDX})
    registers[name] = answer[i++];
  registers[REG_RIP] += 2;
  return true;
}

bool AnswerRdtsc(const siginfo_t& info, ucontext_t& context) {
  constexpr uintptr_t kLargestVdso = 64 << 10;
  const bool has_core = IsAt(info, context, "\x0f\x01\xf9");
  if (!has_core && !IsAt(info, context, "\x0f\x31")) return false;
  greg_t* registers = context.uc_mcontext.gregs;
  uint64_t cycles = 0;
  // The kernel's own code needs the true counter, to tell libc the true time.
  if (registers[REG_RIP] - getauxval(AT_SYSINFO_EHDR) < kLargestVdso) {
    const UntrappedCycles untrapped;
    cycles = __builtin_ia32_rdtsc();
  } else {
    cycles = CountedTime();
  }
  registers[REG_RAX] = static_cast<uint32_t>(cycles);
  registers[REG_RDX] = static_cast<uint32_t>(cycles >> 32);
  if (has_core) registers[REG_RCX] = 0;
  registers[REG_RIP] += has_core ? 3 : 2;
  return true;
}

#endif

}  // namespace

void TrapInstructions() {
#ifdef __x86_64__
  if (Shared().machine.processor == 0 && Shared().counts_time == 0) return;
  // Go installs its handlers without libc.
  const long self = Raw(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
  const ProgramKind kind = KindOfProgram(self);
  Raw(SYS_close, self);
  if (kind != ProgramKind::kControlled) return;
  if (Shared().machine.processor != 0) {
    Intercept(SIGSEGV, AnswerCpuid);
    Raw(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  }
  if (Shared().counts_time != 0) {
    Intercept(SIGSEGV, AnswerRdtsc);
    traps_cycles = true;
    SetCycleTrap(true);
  }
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
