#include "compiler_core/run/preload/imports.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {
namespace {

#ifdef __x86_64__
bool IsImport(uint32_t type) { return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; }
#else
bool IsImport(uint32_t type) { return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT; }
#endif

struct Request {
  std::string_view name;
  void* hook;
};

int RedirectIn(dl_phdr_info* module, size_t /*size*/, void* data) {
  const auto& [name, hook] = *static_cast<Request*>(data);
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  const auto dynamic = std::ranges::find(segments, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == segments.end() ||
      IsListed(BaseName(module->dlpi_name), "liblockstep linux-vdso", /*prefix=*/true))
    return 0;
  // glibc has already turned the addresses among these into absolute ones.
  const auto value_of = [&](Elf64_Sxword tag) -> uintptr_t {
    for (const auto* entry = reinterpret_cast<Elf64_Dyn*>(module->dlpi_addr + dynamic->p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(value_of(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(value_of(DT_STRTAB));
  const auto page = static_cast<uintptr_t>(getpagesize());
  for (const auto& [table, size] : {std::pair(DT_RELA, DT_RELASZ), {DT_JMPREL, DT_PLTRELSZ}}) {
    for (const Elf64_Rela& entry : std::span(reinterpret_cast<const Elf64_Rela*>(value_of(table)),
                                             value_of(size) / sizeof(Elf64_Rela))) {
      if (!IsImport(ELF64_R_TYPE(entry.r_info)) ||
          names + symbols[ELF64_R_SYM(entry.r_info)].st_name != name)
        continue;
      const uintptr_t slot = module->dlpi_addr + entry.r_offset;
      if (Raw(SYS_mprotect, slot / page * page, page, PROT_READ | PROT_WRITE) == 0)
        *reinterpret_cast<void**>(slot) = hook;
    }
  }
  return 0;
}

}  // namespace

void RedirectImports(std::string_view name, void* hook) {
  Request request{name, hook};
  dl_iterate_phdr(RedirectIn, &request);
}

}  // namespace lockstep::engine::preload
