#include "compiler_core/probes/llvm/guest/elf_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "compiler_core/trace/raw_file.h"

namespace lockstep::engine::llvm_probe {
namespace {

std::string_view Slice(std::string_view bytes, size_t offset, size_t size = std::string::npos) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

template <typename T>
std::span<const T> ArrayOf(std::string_view bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(T) != 0) return {};
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

std::string_view StringAt(std::string_view table, size_t offset) {
  const std::string_view rest = Slice(table, offset);
  return rest.substr(0, rest.find('\0'));
}

void AppendFolders(std::string_view list, std::string_view origin, std::vector<std::string>& to) {
  while (!list.empty()) {
    const size_t end = std::min(list.find(':'), list.size());
    std::string folder(end == 0 ? "." : list.substr(0, end));
    for (const std::string_view variable : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(variable)) folder.replace(0, variable.size(), origin);
    }
    to.push_back(std::move(folder));
    list = Slice(list, end + 1);
  }
}

}  // namespace

ElfFile::ElfFile(const std::string& path) {
  const int file = OpenRaw(path, O_RDONLY);
  if (file < 0) return;
  const off_t size = lseek(file, 0, SEEK_END);
  void* mapping = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (mapping == MAP_FAILED) return;
  bytes_ = {static_cast<const char*>(mapping), static_cast<size_t>(size)};

  const auto headers = ArrayOf<Elf64_Ehdr>(bytes_);
  if (headers.empty() || !bytes_.starts_with(ELFMAG) || bytes_[EI_CLASS] != ELFCLASS64) return;
  const Elf64_Ehdr& header = headers.front();
  sections_ =
      ArrayOf<Elf64_Shdr>(Slice(bytes_, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)));
  if (header.e_shstrndx < sections_.size()) section_names_ = Bytes(sections_[header.e_shstrndx]);
}

ElfFile::~ElfFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::vector<std::string_view> ElfFile::DynamicStrings(Elf64_Sxword tag) const {
  std::vector<std::string_view> values;
  for (const Elf64_Dyn& entry : ArrayOf<Elf64_Dyn>(Section(".dynamic"))) {
    if (entry.d_tag == tag) values.push_back(StringAt(Section(".dynstr"), entry.d_un.d_val));
  }
  return values;
}

std::vector<std::string_view> ElfFile::Imports() const {
  const std::string_view strings = Section(".dynstr");
  std::vector<std::string_view> names;
  for (const Elf64_Sym& symbol : ArrayOf<Elf64_Sym>(Section(".dynsym"))) {
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) {
      names.push_back(StringAt(strings, symbol.st_name));
    }
  }
  return names;
}

// Looks the name up in the GNU hash table, as the dynamic loader does. libLLVM has too many symbols
// to scan them for each name.
bool ElfFile::Exports(std::string_view name) const {
  const auto table = ArrayOf<uint32_t>(Section(".gnu.hash"));
  if (table.size() < 4 || table[0] == 0) return false;
  const size_t first_symbol = table[1];
  const size_t buckets = 4 + size_t{2} * table[2];
  const size_t chains = buckets + table[0];
  if (chains > table.size()) return false;

  uint32_t hash = 5381;
  for (const unsigned char c : name) hash = hash * 33 + c;
  const auto symbols = ArrayOf<Elf64_Sym>(Section(".dynsym"));
  const std::string_view strings = Section(".dynstr");
  for (size_t index = table[buckets + hash % table[0]];
       index >= first_symbol && index < symbols.size(); ++index) {
    if (StringAt(strings, symbols[index].st_name) == name) {
      return symbols[index].st_shndx != SHN_UNDEF;
    }
    const size_t link = chains + index - first_symbol;
    if (link >= table.size() || (table[link] & 1) != 0) break;
  }
  return false;
}

bool ElfFile::HasConstant(std::string_view text) const {
  const std::string_view constants = Section(".rodata");
  return !constants.empty() &&
         memmem(constants.data(), constants.size(), text.data(), text.size()) != nullptr;
}

std::string_view ElfFile::Section(std::string_view name) const {
  for (const Elf64_Shdr& section : sections_) {
    if (StringAt(section_names_, section.sh_name) == name) return Bytes(section);
  }
  return {};
}

std::string_view ElfFile::Bytes(const Elf64_Shdr& section) const {
  return Slice(bytes_, section.sh_offset, section.sh_size);
}

std::string FindLibrary(std::string_view library, const ElfFile& program, std::string_view path) {
  const std::string_view origin = path.substr(0, path.rfind('/'));
  const std::string suffix = "/" + std::string(library);
  const std::vector<std::string_view> run_paths = program.DynamicStrings(DT_RUNPATH);
  std::vector<std::string> folders;
  if (run_paths.empty()) {
    for (const auto list : program.DynamicStrings(DT_RPATH)) AppendFolders(list, origin, folders);
  }
  if (const char* list = getenv("LD_LIBRARY_PATH")) AppendFolders(list, origin, folders);
  for (const auto list : run_paths) AppendFolders(list, origin, folders);

  // The loader's cache holds whole paths as C strings.
  const std::string cache = ReadRaw("/etc/ld.so.cache").value_or("");
  const std::string ending = suffix + '\0';
  for (size_t end = cache.find(ending); end != std::string::npos;
       end = cache.find(ending, end + 1)) {
    const size_t begin = cache.rfind('\0', end) + 1;
    folders.push_back(cache.substr(begin, end - begin));
  }
  AppendFolders("/lib64:/usr/lib64:/lib:/usr/lib", origin, folders);

  for (const std::string& folder : folders) {
    if (ElfFile(folder + suffix).valid()) return folder + suffix;
  }
  return "";
}

}  // namespace lockstep::engine::llvm_probe
