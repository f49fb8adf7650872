#include "compiler_core/run/library_copy.h"

#include <elf.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>

#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep::engine {

absl::Status PlaceLibrary(const std::string& library, const std::string& path, uint64_t extra) {
  struct statvfs disk{};
  if (extra == 0 || statvfs(std::string(DirectoryName(path)).c_str(), &disk) != 0 ||
      (disk.f_flag & ST_NOEXEC) != 0) {
    return symlink(library.c_str(), path.c_str()) == 0 ? absl::OkStatus()
                                                       : FileError("create", path);
  }
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(library));
  Elf64_Ehdr header{};
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  // The last segment holds the variables that start as zero, which take no room in the file.
  for (size_t index = header.e_phnum; index-- > 0;) {
    const size_t offset = header.e_phoff + index * sizeof(Elf64_Phdr);
    if (offset + sizeof(Elf64_Phdr) > bytes.size()) break;
    Elf64_Phdr segment{};
    memcpy(&segment, &bytes[offset], sizeof segment);
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    segment.p_memsz += extra;
    memcpy(&bytes[offset], &segment, sizeof segment);
    return WriteFile(path, bytes);
  }
  return absl::DataLossError(library + " is damaged");
}

}  // namespace lockstep::engine
