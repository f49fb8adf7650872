#include "compiler_core/run/preload/process_state.h"

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "compiler_core/run/preload/call_stack.h"
#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

// A function may use this much below the stack pointer.
constexpr uintptr_t kRedZone = 128;
constexpr size_t kLargestSegment = 2 << 20;
constexpr int kMostFiles = 64;

// The part of the processor's state that differs between architectures. The scattered heap is
// never switched on where this is empty.
struct Registers {
  std::span<char> general;
  std::span<char> vectors;
  uintptr_t stack = 0;
  uintptr_t instruction = 0;
  uint64_t canary = 0;
};

Registers RegistersOf([[maybe_unused]] const ucontext_t& context) {
#ifdef __x86_64__
  const mcontext_t& machine = context.uc_mcontext;
  Registers registers{
      {reinterpret_cast<char*>(const_cast<greg_t*>(machine.gregs)), (REG_EFL + 1) * sizeof(greg_t)},
      {reinterpret_cast<char*>(machine.fpregs->_xmm), sizeof machine.fpregs->_xmm},
      static_cast<uintptr_t>(machine.gregs[REG_RSP]),
      static_cast<uintptr_t>(machine.gregs[REG_RIP])};
  asm("mov %%fs:0x28, %0" : "=r"(registers.canary));
  return registers;
#else
  return {};
#endif
}

long Create(const char* kind, uint32_t stop) {
  PathBuffer path;
  path << RunFolder() << "/" << kind << "." << uint64_t{OwnLogNumber()} << "." << uint64_t{stop};
  return Raw(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

class Writer {
 public:
  explicit Writer(long file) : file_(file) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    Flush();
    Raw(SYS_close, file_);
  }

  void Add(const void* bytes, size_t size) {
    if (used_ + size > sizeof buffer) Flush();
    if (size > sizeof buffer) {
      Raw(SYS_write, file_, bytes, size);
      return;
    }
    memcpy(buffer + used_, bytes, size);
    used_ += size;
  }

  void AddRegion(uintptr_t address, const void* bytes, size_t size) {
    const loop::Region region{address, size};
    Add(&region, sizeof region);
    Add(bytes, size);
  }

  void AddMemory(uintptr_t begin, uintptr_t end) {
    begin = (begin + 7) / 8 * 8;
    if (begin < end) AddRegion(begin, reinterpret_cast<void*>(begin), (end - begin) / 8 * 8);
  }

 private:
  void Flush() {
    Raw(SYS_write, file_, buffer, used_);
    used_ = 0;
  }

  static inline char buffer[64 << 10];
  long file_;
  size_t used_ = 0;
};

// The variables of the C library and of Lockstep's own go with memory that is not saved.
int AddVariables(dl_phdr_info* module, size_t /*size*/, void* writer) {
  const std::string_view name = BaseName(module->dlpi_name);
  if (IsListed(name, "libc.so ld- liblockstep", /*prefix=*/true)) return 0;
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  uintptr_t constant_end = 0;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type == PT_GNU_RELRO) constant_end = segment.p_vaddr + segment.p_memsz;
  }
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const uintptr_t begin = std::max<uintptr_t>(segment.p_vaddr, constant_end);
    const uintptr_t end = std::min(segment.p_vaddr + segment.p_memsz, begin + kLargestSegment);
    static_cast<Writer*>(writer)->AddMemory(module->dlpi_addr + begin, module->dlpi_addr + end);
  }
  return 0;
}

uint64_t BytesWritten() {
  uint64_t sum = 0;
  for (int file = 1; file < kMostFiles; ++file) {
    const long flags = Raw(SYS_fcntl, file, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY)
      sum += std::max(Raw(SYS_lseek, file, 0, SEEK_CUR), 0L);
  }
  return sum;
}

}  // namespace

uintptr_t SaveStack(uint32_t stop, const ScatteredBlock& accessed) {
  const long file = Create(loop::kStackFile, stop);
  const uintptr_t end = WriteStack(file, accessed);
  Raw(SYS_close, file);
  return end;
}

void SaveState(uint32_t stop, const ucontext_t& context, uintptr_t stack_end) {
  const Registers registers = RegistersOf(context);
  const loop::State state{registers.canary, BytesWritten()};
  Writer writer(Create(loop::kStateFile, stop));
  writer.Add(&state, sizeof state);
  writer.AddRegion(0, registers.general.data(), registers.general.size());
  writer.AddRegion(registers.general.size(), registers.vectors.data(), registers.vectors.size());
  writer.AddMemory(registers.stack - kRedZone, stack_end);
  dl_iterate_phdr(AddVariables, &writer);
  for (uint32_t pool = 0; pool < loop::kPools; ++pool) {
    for (uint32_t index = 0; index < OwnLog().pools[pool].count; ++index) {
      const ScatteredBlock block = BlockAt(pool, index);
      if (IsLive(block)) writer.AddMemory(block.address, block.address + block.size);
    }
  }
}

void ApplyUndo(ucontext_t& context) {
  const Registers registers = RegistersOf(context);
  PathBuffer path;
  path << RunFolder() << "/" << loop::kUndoFile;
  const long file = Raw(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
  for (loop::Word word{}; Raw(SYS_read, file, &word, sizeof word) == sizeof word;) {
    char* place = reinterpret_cast<char*>(word.address);
    if (word.address < registers.general.size()) {
      place = &registers.general[word.address];
    } else if (word.address < loop::kRegistersEnd) {
      place = &registers.vectors[word.address - registers.general.size()];
    }
    memcpy(place, &word.value, sizeof word.value);
  }
  Raw(SYS_close, file);
}

uintptr_t InstructionOf(const ucontext_t& context) { return RegistersOf(context).instruction; }

void SetSingleStep([[maybe_unused]] ucontext_t& context, [[maybe_unused]] bool on) {
#ifdef __x86_64__
  constexpr greg_t kTrapFlag = 0x100;
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
#endif
}

}  // namespace lockstep::engine::preload
