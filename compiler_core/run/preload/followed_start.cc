#include "compiler_core/run/preload/followed_start.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "compiler_core/run/preload/followed_clock.h"
#include "compiler_core/run/preload/followed_state.h"
#include "compiler_core/run/preload/heap.h"
#include "compiler_core/run/preload/random.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#endif

namespace lockstep::engine::preload {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);
// The kernel maps 128 KiB of a new stack, and the move may take half of that.
constexpr uint64_t kFilledStack = 60 << 10;

// Returns the address after the auxiliary vector that starts at `address`.
uint64_t EditAuxiliaryVector(int thread, uint64_t address, bool traps_cycles) {
  const Memory memory{thread};
  for (;; address += sizeof(Elf64_auxv_t)) {
    const auto entry = memory.Read<Elf64_auxv_t>(address);
    if (entry.a_type == AT_NULL) return address + sizeof entry;
    if (entry.a_type == AT_SYSINFO_EHDR && !Vdso{thread, entry.a_un.a_val}.Edit(traps_cycles))
      memory.Write(address, Elf64_auxv_t{.a_type = AT_IGNORE});
    if (entry.a_type != AT_RANDOM) continue;
    std::array<char, 16> bytes{};
    FillRandom(bytes.data(), bytes.size());
    memory.Write(entry.a_un.a_val, bytes);
  }
}

// glibc fills new blocks with the complement of this variable's value, unless that is zero.
std::array<char, 32> FillingVariable() {
  constexpr std::string_view kName = "MALLOC_PERTURB_=";
  std::array<char, 32> text{};
  const bool fills = Shared().fills_memory != 0 && Shared().heap_fill != 0;
  std::to_chars(text.data() + kName.copy(text.data(), kName.size()), text.data() + text.size(),
                fills ? Shared().heap_fill ^ 0xff : 0);
  return text;
}

void FillStackBelow(int thread, uint64_t top) {
  std::array<uint8_t, 4096> pattern{};
  pattern.fill(Shared().stack_fill);
  for (uint64_t done = pattern.size(); done <= kFilledStack; done += pattern.size())
    Memory{thread}.Write(top - done, pattern);
}

}  // namespace

// The words from `top` to `end` are copied, with one more variable twice. Returns the new top.
uint64_t ProgramStart::MoveStack(int thread, uint64_t top, uint64_t end_of_variables,
                                 uint64_t end) {
  const Memory memory{thread};
  const std::array variable = FillingVariable();
  const uint64_t text = end - sizeof variable;
  const uint64_t distance = Shared().stack_shift + sizeof variable + 2 * kWord;
  for (uint64_t from = top, to = top - distance; from < end; from += kWord, to += kWord) {
    if (from == end_of_variables)
      memory.Write(hidden_variable_ = std::exchange(to, to + 2 * kWord), std::array{text, text});
    memory.Write(to, memory.Read<uint64_t>(from));
  }
  memory.Write(text, variable);
  return top - distance;
}

void ProgramStart::Begin(int thread, ProgramKind kind, bool traps_cycles,
                         [[maybe_unused]] uint64_t heap_start) {
  const Memory memory{thread};
  Registers registers(thread);
  const uint64_t top = registers.stack();
  uint64_t end_of_variables = top + (memory.Read<uint64_t>(top) + 2) * kWord;
  while (memory.Read<uint64_t>(end_of_variables) != 0) end_of_variables += kWord;
  const uint64_t end = EditAuxiliaryVector(thread, end_of_variables + kWord, traps_cycles);
  if (kind == ProgramKind::kStatic) {
    registers.stack() = MoveStack(thread, top, end_of_variables, end);
    registers.Store();
    if (Shared().fills_memory != 0) FillStackBelow(thread, registers.stack());
  }
#ifdef __x86_64__
  if (Shared().machine.processor != 0) Add({SYS_arch_prctl, ARCH_SET_CPUID, 0});
  if (kind == ProgramKind::kStatic && MappingShift() != 0) {
    Add({SYS_brk, heap_start + MappingShift()});
    Add({SYS_mmap, 0, MappingShift(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
         UINT64_MAX});
  }
#endif
}

void ProgramStart::BeginLeaving(bool traps_cycles) {
  if (traps_cycles) Add({SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE});
}

bool ProgramStart::RunErrand(int thread, bool is_entry) {
  // libc has read its settings before its first call. The two entries then become the end of the
  // list and, with the old end, an entry of the auxiliary vector that says nothing.
  if (is_entry && hidden_variable_ != 0)
    Memory{thread}.Write(std::exchange(hidden_variable_, 0), std::array<uint64_t, 2>{0, AT_IGNORE});
  if (waiting_ == 0 && !is_on_errand_) return false;
#ifdef __x86_64__
  // The first stop of all is the exit of execve.
  if (!is_entry && !is_on_errand_) return true;
  Registers registers(thread);
  if (is_entry) {
    interrupted_ = registers.all;
    const Errand& errand = errands_[--waiting_];
    registers.all.orig_rax = errand[0];
    for (int index = 0; index < 6; ++index)
      registers.argument(index) = index + 1 < std::ssize(errand) ? errand[index + 1] : 0;
  } else {
    constexpr int kSizeOfCall = 2;
    registers.all = interrupted_;
    registers.all.rip -= kSizeOfCall;
    registers.all.rax = interrupted_.orig_rax;
  }
  registers.Store();
  is_on_errand_ = is_entry;
#endif
  return true;
}

}  // namespace lockstep::engine::preload
