#include "compiler_core/run/preload/elf_program.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <span>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

#ifdef __x86_64__
constexpr int kOwnMachine = EM_X86_64;
#else
constexpr int kOwnMachine = EM_AARCH64;
#endif

template <typename T, size_t kCount>
std::span<T> ReadAt(long file, uint64_t offset, size_t count, std::array<T, kCount>& buffer) {
  const long size =
      Raw(SYS_pread64, file, buffer.data(), std::min(count, kCount) * sizeof(T), offset);
  return {buffer.data(), std::max(size, 0L) / sizeof(T)};
}

bool IsGo(long elf_file, const Elf64_Ehdr& header) {
  std::array<Elf64_Shdr, 1> table{};
  std::array<char, 1024> buffer{};
  if (ReadAt(elf_file, header.e_shoff + header.e_shstrndx * sizeof(Elf64_Shdr), 1, table).empty())
    return false;
  const std::span<char> names = ReadAt(elf_file, table[0].sh_offset, table[0].sh_size, buffer);
  return std::string_view(names.data(), names.size()).find(".go.buildinfo") !=
         std::string_view::npos;
}

using Name = std::array<char, 32>;

// The start of the name in the first dynamic entry with this tag. Empty if there is none.
Name FirstName(long elf_file, std::span<const Elf64_Phdr> segments, Elf64_Sxword tag) {
  Name name{};
  std::array<Elf64_Dyn, 128> entry_buffer{};
  const auto dynamic = std::ranges::find(segments, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == segments.end()) return name;
  const auto entries =
      ReadAt(elf_file, dynamic->p_offset, dynamic->p_filesz / sizeof(Elf64_Dyn), entry_buffer);
  const auto first = std::ranges::find(entries, tag, &Elf64_Dyn::d_tag);
  const auto strings = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  if (first == entries.end() || strings == entries.end()) return name;
  const uint64_t address = strings->d_un.d_ptr + first->d_un.d_val;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
      ReadAt(elf_file, address - segment.p_vaddr + segment.p_offset, name.size() - 1, name);
  }
  return name;
}

}  // namespace

bool NamesSanitizer(std::string_view libraries) {
  return std::ranges::any_of(
      std::array{"libasan.so", "libtsan.so", "liblsan.so", "libhwasan.so", "libclang_rt.asan",
                 "libclang_rt.tsan"},
      [&](std::string_view name) { return libraries.find(name) != std::string_view::npos; });
}

ProgramKind KindOfProgram(long elf_file) {
  std::array<Elf64_Ehdr, 1> header{};
  std::array<Elf64_Phdr, 24> segment_buffer{};
  if (ReadAt(elf_file, 0, 1, header).empty() || header[0].e_ident[EI_CLASS] != ELFCLASS64 ||
      header[0].e_machine != kOwnMachine)
    return ProgramKind::kForeign;
  const auto segments = ReadAt(elf_file, header[0].e_phoff, header[0].e_phnum, segment_buffer);
  // Compilers put a sanitizer's runtime first among the needed libraries.
  if (NamesSanitizer(FirstName(elf_file, segments, DT_NEEDED).data()))
    return ProgramKind::kSanitized;
  if (IsGo(elf_file, header[0])) return ProgramKind::kGo;
  if (std::ranges::count(segments, Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type) != 0)
    return ProgramKind::kControlled;
  return IsListed(FirstName(elf_file, segments, DT_SONAME).data(), "ld-linux", /*prefix=*/true)
             ? ProgramKind::kLoader
             : ProgramKind::kStatic;
}

}  // namespace lockstep::engine::preload
