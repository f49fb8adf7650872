#pragma once

#include <elf.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::llvm_probe {

// A memory-mapped 64-bit ELF file, read through its section headers. Any other file behaves as one
// without sections. The tap cannot use LLVM's reader, since guest code depends on libc alone.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  bool valid() const { return !sections_.empty(); }

  // The values of the dynamic entries with this tag, such as DT_NEEDED.
  std::vector<std::string_view> DynamicStrings(Elf64_Sxword tag) const;
  // The dynamic symbols without which the file does not load.
  std::vector<std::string_view> Imports() const;
  // Whether the file offers this dynamic symbol.
  bool Exports(std::string_view name) const;
  // Whether `text` is among the file's constants.
  bool HasConstant(std::string_view text) const;

 private:
  std::string_view Section(std::string_view name) const;
  std::string_view Bytes(const Elf64_Shdr& section) const;

  std::string_view bytes_;
  std::span<const Elf64_Shdr> sections_;
  std::string_view section_names_;
};

// Where the dynamic loader will find `library` for the program at `path`. Empty if nowhere.
std::string FindLibrary(std::string_view library, const ElfFile& program, std::string_view path);

}  // namespace lockstep::engine::llvm_probe
