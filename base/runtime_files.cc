#include "base/runtime_files.h"

#include <unistd.h>

#include <filesystem>

#include "base/files.h"

namespace lockstep {

absl::StatusOr<RuntimeFiles> RuntimeFiles::Locate() {
  std::error_code error;
  RuntimeFiles files{std::filesystem::read_symlink("/proc/self/exe", error).parent_path()};
  for (const std::string& file :
       {files.supervisor(), files.tap(), files.library(), files.mover()}) {
    if (access(file.c_str(), R_OK) != 0) return FileError("find Lockstep's own file", file);
  }
  return files;
}

}  // namespace lockstep
