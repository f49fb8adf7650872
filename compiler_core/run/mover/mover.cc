// Moves a position-independent executable, as the system's address randomisation would.
//
// The kernel either puts such an executable at one fixed address, or draws one that cannot be
// repeated. So the move is made afterwards. The dynamic loader loads the libraries of LD_AUDIT
// before any other, when nothing but the loader's own data points into the executable. This
// library's constructor then does the kernel's work again: it maps the executable in its new place,
// maps a second loader, corrects the auxiliary vector, and enters that loader with the first stack.
// To the kernel this is still the same program, so /proc/self/exe stays right.
//
// The first loader stays mapped, since it may have copied variables into its own memory. No libc is
// loaded at that time, and so this file must call nothing outside itself.

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "compiler_core/run/raw_call.h"
#include "compiler_core/trace/wire.h"

// The loader's variables: the first stack, and from glibc 2.35 on, where each thread has its area
// for restartable sequences.
[[gnu::visibility("default")]] extern char** first_stack asm("__libc_stack_end");
[[gnu::visibility("default"), gnu::weak]] extern const ptrdiff_t rseq_offset asm("__rseq_offset");
[[gnu::visibility("default"), gnu::weak]] extern const unsigned rseq_size asm("__rseq_size");

namespace lockstep::engine {
namespace {

using Segments = std::span<const Elf64_Phdr>;

uint64_t page;

uint64_t PageStart(uint64_t address) { return address / page * page; }
uint64_t PageEnd(uint64_t address) { return PageStart(address + page - 1); }

// The kernel makes every entry that this file asks for.
uint64_t& Entry(Elf64_auxv_t* vector, uint64_t type) {
  while (vector->a_type != type) ++vector;
  return vector->a_un.a_val;
}

// The address that the file gives to a segment of this type, or zero.
uint64_t AddressOf(Segments segments, Elf64_Word type) {
  const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
  return found != segments.end() ? found->p_vaddr : 0;
}

struct Extent {
  explicit Extent(Segments segments) {
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type != PT_LOAD) continue;
      size = std::max(size, segment.p_vaddr + segment.p_memsz);
      alignment = std::max(alignment, segment.p_align);
    }
  }

  uint64_t size = 0;
  uint64_t alignment = page;
};

bool MapSegment(long file, const Elf64_Phdr& segment, uint64_t base) {
  const int rights = ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
                     ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  const auto map = [&](uint64_t from, uint64_t to, int flags) {
    return from == to || Raw(SYS_mmap, from, to - from, rights, MAP_PRIVATE | MAP_FIXED | flags,
                             file, PageStart(segment.p_offset)) >= 0;
  };
  const uint64_t start = base + segment.p_vaddr;
  const uint64_t zeros = start + segment.p_filesz;
  const uint64_t own_pages = segment.p_filesz == 0 ? PageStart(start) : PageEnd(zeros);
  if (!map(PageStart(start), own_pages, 0)) return false;
  if (segment.p_memsz == segment.p_filesz) return true;
  for (uint64_t at = zeros; at < own_pages && (rights & PROT_WRITE) != 0; ++at)
    *reinterpret_cast<volatile char*>(at) = 0;
  return map(own_pages, PageEnd(start + segment.p_memsz), MAP_ANONYMOUS);
}

// Maps a file at `wish` if there is room, and otherwise where the kernel chooses. Returns the
// address, or zero.
uint64_t Map(const char* path, Segments segments, uint64_t wish) {
  const long base = Raw(SYS_mmap, wish, Extent(segments).size, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const long file = Raw(SYS_openat, AT_FDCWD, path, O_RDONLY);
  const auto map = [&](const Elf64_Phdr& segment) {
    return segment.p_type != PT_LOAD || MapSegment(file, segment, base);
  };
  const bool is_mapped = base > 0 && std::ranges::all_of(segments, map);
  Raw(SYS_close, file);
  return is_mapped ? base : 0;
}

// The distance that `variable` asks for, or zero if that is not wire::kMoveVariable.
uint64_t DistanceIn(const char* variable) {
  for (const char* name = wire::kMoveVariable; *name != '\0'; ++name) {
    if (*variable++ != *name) return 0;
  }
  uint64_t distance = 0;
  while (*++variable != '\0') distance = 10 * distance + (*variable - '0');
  return distance;
}

// The second loader could otherwise not register its own area.
void UnregisterRestartableSequences() {
#ifdef __x86_64__
  constexpr uint32_t kSignature = 0x53053053;
#else
  constexpr uint32_t kSignature = 0xd428bc00;
#endif
  constexpr int kUnregister = 1;
  if (&rseq_size == nullptr) return;
  Raw(kRseq, static_cast<char*>(__builtin_thread_pointer()) + rseq_offset,
      rseq_size < 32 ? 32 : rseq_size, kUnregister, kSignature);
}

// The texts of the arguments and of the variables, which lie side by side at the top of the stack.
struct Texts {
  char* arguments;
  char* variables;
  // The mover's own two variables lie between these.
  char* end;
  char* own_end;
};

char* After(char* text) {
  while (*text++ != '\0') {
  }
  return text;
}

// Corrects what /proc and core dumps say, as it will be after CloseGap. Returns whether the kernel
// allows that.
bool TellKernel(uint64_t base, uint64_t size, const Texts& texts, Elf64_auxv_t* vector) {
  const Elf64_auxv_t* last = vector;
  while (last->a_type != AT_NULL) ++last;
  const auto number = [](const void* pointer) { return reinterpret_cast<uint64_t>(pointer); };
  const auto heap = static_cast<uint64_t>(Raw(SYS_brk, 0));
  const ptrdiff_t gap = texts.own_end - texts.end;
  const prctl_mm_map map{.start_code = base,
                         .end_code = base + size,
                         .start_data = base + size,
                         .end_data = base + size,
                         .start_brk = heap,
                         .brk = heap,
                         .start_stack = number(static_cast<void*>(first_stack)),
                         .arg_start = number(texts.arguments + gap),
                         .arg_end = number(texts.variables + gap),
                         .env_start = number(texts.variables + gap),
                         .env_end = number(texts.own_end),
                         .auxv = reinterpret_cast<decltype(map.auxv)>(vector),
                         .auxv_size = static_cast<uint32_t>(number(last + 1) - number(vector)),
                         .exe_fd = UINT32_MAX};
  return Raw(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map) == 0;
}

// Moves the texts to where they would be without the mover's variables, and corrects `pointers`.
void CloseGap(const Texts& texts, std::span<char*> pointers) {
  const ptrdiff_t gap = texts.own_end - texts.end;
  for (volatile char* at = texts.end; at-- != texts.arguments;) at[gap] = *at;
  for (char*& pointer : pointers) {
    if (pointer >= texts.arguments && pointer < texts.end) pointer += gap;
  }
}

[[noreturn]] void Enter(uint64_t entry, void* stack) {
#ifdef __x86_64__
  asm volatile("mov %1, %%rsp; jmp *%0" : : "a"(entry), "c"(stack), "d"(0) : "memory");
#else
  asm volatile("mov x16, %0; mov sp, %1; mov x0, #0; br x16"
               :
               : "r"(entry), "r"(stack)
               : "x0", "x16", "memory");
#endif
  __builtin_unreachable();
}

// If this returns, the program starts where the kernel has put it.
[[gnu::constructor]] void Restart(int count, char** arguments, char** environment) {
  char** end = environment;
  while (*end != nullptr) ++end;
  const uint64_t distance = DistanceIn(end[-1]);
  if (distance == 0) return;
  const Texts texts{arguments[0], After(arguments[count - 1]), end[-2], After(end[-1])};
  // That variable and LD_AUDIT before it become the end of the list and, with the old end, an entry
  // of the auxiliary vector that says nothing.
  end[-2] = nullptr;
  end[-1] = reinterpret_cast<char*>(AT_IGNORE);

  auto* vector = reinterpret_cast<Elf64_auxv_t*>(end + 1);
  page = Entry(vector, AT_PAGESZ);
  const Segments segments(reinterpret_cast<const Elf64_Phdr*>(Entry(vector, AT_PHDR)),
                          Entry(vector, AT_PHNUM));
  const uint64_t old_base = Entry(vector, AT_PHDR) - AddressOf(segments, PT_PHDR);
  const Extent extent(segments);
  const uint64_t base =
      Map("/proc/self/exe", segments, (old_base - distance) / extent.alignment * extent.alignment);

  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(Entry(vector, AT_BASE));
  const uint64_t loader =
      Map(reinterpret_cast<const char*>(old_base + AddressOf(segments, PT_INTERP)),
          {reinterpret_cast<const Elf64_Phdr*>(Entry(vector, AT_BASE) + header.e_phoff),
           header.e_phnum},
          0);
  if (base == 0 || loader == 0) return;
  Raw(SYS_munmap, old_base, extent.size);
  Entry(vector, AT_PHDR) += base - old_base;
  Entry(vector, AT_ENTRY) += base - old_base;
  Entry(vector, AT_BASE) = loader;
  if (TellKernel(base, extent.size, texts, vector)) CloseGap(texts, {arguments, end});
  UnregisterRestartableSequences();
  Enter(loader + header.e_entry, static_cast<void*>(first_stack));
}

}  // namespace

// Tells the loader that this library wants to audit nothing.
extern "C" [[gnu::visibility("default")]] unsigned Version() asm("la_version");
extern "C" unsigned Version() { return 0; }

}  // namespace lockstep::engine
