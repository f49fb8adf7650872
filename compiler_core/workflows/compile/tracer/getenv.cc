// liblockstep_getenv.so: tells lockstep-lookups which variables a program asks for. Reading a
// variable takes no system call, so the tracer cannot see it without this preloaded library.

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "compiler_core/workflows/compile/lookup_log.h"

namespace {

using lockstep::engine::lookup_log::Kind;

void Report(Kind kind, const char* text) {
  const int saved = errno;
  char path[512];
  snprintf(path, sizeof path, "%s%c%s", lockstep::engine::lookup_log::kReportPrefix,
           static_cast<char>(kind), text);
  syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
  errno = saved;
}

// Whether the loaded object's dynamic symbols name `environ`, by which it can read every variable.
int UsesEnviron(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  for (const char* own : {"/libc.so", "/libc-2", "/libpthread", "/ld-", "/liblockstep_getenv"}) {
    if (strstr(object->dlpi_name, own) != nullptr) return 0;
  }
  ElfW(Addr) names = 0;
  size_t size = 0;
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    if (object->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    for (const auto* entry =
             reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
  }
  // The dynamic linker relocates this address, except in a section that it cannot write.
  if (names < object->dlpi_addr) names += object->dlpi_addr;
  constexpr char kName[] = "environ";
  return memmem(reinterpret_cast<const void*>(names), size, kName, sizeof kName) != nullptr ? 1 : 0;
}

[[gnu::constructor]] void Introduce() {
  Report(Kind::kReportsVariables, "");
  if (dl_iterate_phdr(UsesEnviron, nullptr) != 0) Report(Kind::kUsesEnviron, "");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): it replaces the function of libc.
extern "C" [[gnu::visibility("default")]] char* getenv(const char* name) noexcept {
  Report(Kind::kVariable, name);
  const size_t size = strlen(name);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=') return *entry + size + 1;
  }
  return nullptr;
}

// NOLINTNEXTLINE(readability-identifier-naming): it replaces the function of libc.
extern "C" [[gnu::visibility("default")]] char* secure_getenv(const char* name) noexcept {
  return getauxval(AT_SECURE) != 0 ? nullptr : getenv(name);
}
