#include "compiler_core/binary/kernel_reader.h"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "compiler_core/binary/decode.h"
#include "compiler_core/binary/disassembler.h"
#include "compiler_core/binary/filter.h"
#include "compiler_core/binary/formats.h"
#include "compiler_core/binary/line_diff.h"
#include "compiler_core/binary/numerics.h"
#include "re2/re2.h"

namespace lockstep::engine::binary {
namespace {

constexpr int kDeepestNesting = 8;
constexpr std::chrono::seconds kPtxasLimit(20);
constexpr uint32_t kNvidiaWarp = 32;
// From sm_90 on, each kernel's section of shared memory includes this much that the system
// reserves.
constexpr uint64_t kReservedSharedBytes = 1024;

const ElfSection* FindSection(const ElfFile& file, std::string_view name) {
  const auto found = std::ranges::find(file.sections, name, &ElfSection::name);
  return found != file.sections.end() ? &*found : nullptr;
}

// NVIDIA does not document .nv.info. These are as `cuobjdump -elf` shows them.
enum Attribute : uint8_t {
  kFrameSize = 0x11,
  kParameter = 0x17,
  kRegisterCount = 0x2f,
  kLargeParameter = 0x45,
};

std::multimap<uint64_t, std::string_view> AttributesIn(const ElfSection* section) {
  constexpr uint64_t kHasLength = 4;
  std::multimap<uint64_t, std::string_view> attributes;
  for (std::string_view rest = section != nullptr ? section->bytes : ""; rest.size() >= 4;) {
    const uint64_t length = NumberAt(rest, 0, 1) == kHasLength ? NumberAt(rest, 2, 2) : 0;
    attributes.emplace(NumberAt(rest, 1, 1), rest.substr(4, length));
    rest.remove_prefix(std::min(4 + length, rest.size()));
  }
  return attributes;
}

// Renames HIP's types to CUDA's, so that a portable kernel has the same name for both vendors.
std::string WithCudasTypeNames(std::string name) {
  RE2::GlobalReplace(&name, R"(HIP_vector_type<unsigned (\w+), (\d)u>)", R"(u\1\2)");
  RE2::GlobalReplace(&name, R"(HIP_vector_type<(\w+), (\d)u>)", R"(\1\2)");
  RE2::GlobalReplace(&name, "__hip_", "__nv_");
  RE2::GlobalReplace(&name, " >", ">");
  return name;
}

class KernelFinder {
 public:
  v1::Target Find(std::string_view bytes) && {
    Search(bytes, 0);
    // PTX is read only if there is no machine code. Otherwise it is just a fallback for later GPUs.
    if (code_.architectures().empty())
      std::ranges::for_each(ptx_, [&](const auto& ptx) { AddPtx(ptx); });
    return std::move(code_);
  }

 private:
  void Search(std::string_view bytes, int depth) {
    if (IsText(bytes)) {
      if (absl::StrContains(bytes, "\n.target sm_")) ptx_.emplace_back(bytes);
      return;
    }
    if (const std::optional<ElfFile> file = ReadElf(bytes)) {
      if (file->machine == EM_CUDA) return AddCubin(*file);
      if (file->machine == EM_AMDGPU) return AddCodeObject(*file);
    }
    for (const auto split : {SplitElf, SplitArchive, SplitFatbin, SplitOffloadBundle}) {
      for (const Part& part : split(bytes).value_or(Parts())) {
        if (part.is_file && depth < kDeepestNesting) Search(part.bytes, depth + 1);
      }
    }
  }

  void AddArchitecture(const std::string& name) {
    if (std::ranges::count(code_.architectures(), name) == 0)
      code_.add_architectures(ValidUtf8(name));
  }

  v1::Kernel& AddKernel(const std::string& symbol, const std::string& architecture) {
    v1::Kernel& kernel = *code_.add_kernels();
    kernel.set_symbol(ValidUtf8(symbol));
    kernel.set_name(ValidUtf8(WithCudasTypeNames(FunctionName(symbol))));
    kernel.set_architecture(ValidUtf8(architecture));
    return kernel;
  }

  void AddPtx(std::string_view ptx) {
    std::string_view target = ptx.substr(ptx.find("\n.target ") + sizeof "\n.target");
    target = target.substr(0, target.find_first_of(", \n"));
    const char* variable = std::getenv("PATH");
    const std::string_view path = variable != nullptr ? variable : "";
    const std::string ptxas = FindProgram("ptxas", path);
    std::vector<std::string> command = {ptxas, absl::StrCat("-arch=", target), "-o", "/dev/stdout"};
    // Code that calls into other files can only be assembled for a later link.
    for (const bool relocatable : {false, true}) {
      if (relocatable) command.emplace_back("--compile-only");
      const std::optional<std::string> cubin =
          ptxas.empty() ? std::nullopt : RunFilter(command, {ptx}, path, kPtxasLimit);
      if (const std::optional<ElfFile> file = cubin ? ReadElf(*cubin) : std::nullopt)
        return AddCubin(*file);
    }
    code_.set_summary("it holds PTX, and no ptxas on PATH assembles that");
  }

  void AddCubin(const ElfFile& file) {
    constexpr uint64_t kFirstAbiWithShiftedFlags = 8;
    const uint32_t shift =
        NumberAt(file.bytes, EI_ABIVERSION, 1) >= kFirstAbiWithShiftedFlags ? 8 : 0;
    const uint32_t generation = file.flags >> shift & 0xff;
    const std::string architecture = absl::StrCat("sm_", generation);
    AddArchitecture(architecture);
    const auto of_file = AttributesIn(FindSection(file, ".nv.info"));
    const ElfSection* table = FindSection(file, ".symtab");
    Disassembler disassembler(file);
    for (const ElfSymbol& symbol : file.symbols) {
      // Only a kernel has a constant bank for its parameters; a device function has none.
      if (symbol.type != STT_FUNC || !symbol.section || table == nullptr ||
          FindSection(file, ".nv.constant0." + symbol.name) == nullptr)
        continue;
      v1::Kernel& kernel = AddKernel(symbol.name, architecture);
      kernel.set_warp_size(kNvidiaWarp);
      for (const auto& [attribute, value] : of_file) {
        // Each function has a section of its own, and lies at its start.
        const std::string_view entry = table->bytes.substr(
            std::min(NumberAt(value, 0, 4) * sizeof(Elf64_Sym), table->bytes.size()),
            sizeof(Elf64_Sym));
        if (NumberAt(entry, offsetof(Elf64_Sym, st_shndx), 2) != *symbol.section ||
            NumberAt(entry, offsetof(Elf64_Sym, st_value), 8) != 0)
          continue;
        if (attribute == kRegisterCount) kernel.set_registers(NumberAt(value, 4, 4));
        if (attribute == kFrameSize) kernel.set_spill_bytes(NumberAt(value, 4, 4));
      }
      std::map<uint64_t, uint64_t> sizes;
      for (const auto& [attribute, value] :
           AttributesIn(FindSection(file, ".nv.info." + symbol.name))) {
        if (attribute == kParameter) sizes[NumberAt(value, 4, 2)] = NumberAt(value, 8, 4) >> 18;
        if (attribute == kLargeParameter) sizes[NumberAt(value, 4, 2)] = NumberAt(value, 8, 2);
      }
      for (const auto& [ordinal, size] : sizes) kernel.add_parameter_sizes(size);
      if (const ElfSection* shared = FindSection(file, ".nv.shared." + symbol.name)) {
        const bool reserves = generation >= 90 && shared->size >= kReservedSharedBytes &&
                              FindSection(file, ".nv.shared.reserved.0") != nullptr;
        kernel.set_shared_bytes(shared->size - (reserves ? kReservedSharedBytes : 0));
      }
      ReadSassOf(file, symbol, disassembler, kernel);
    }
  }

  // The slow paths of exact division and roots follow the kernel in its section.
  void ReadSassOf(const ElfFile& file, const ElfSymbol& symbol, Disassembler& disassembler,
                  v1::Kernel& kernel) {
    const ElfSection& section = file.sections[symbol.section.value_or(0)];
    std::vector<Instruction> code = disassembler.Disassemble(section.name, section.bytes);
    if (code.empty())
      code_.set_summary("no nvdisasm on PATH reads its cubin; conda-forge has cuda-nvdisasm");
    std::vector<std::string> helpers;
    for (const ElfSymbol& other : file.symbols) {
      if (other.section != symbol.section || !absl::StrContains(other.name, "$__cuda_")) continue;
      helpers.push_back(other.name);
      std::erase_if(
          code, [&](const Instruction& each) { return each.offset - other.value < other.size; });
    }
    ReadSassNumerics(code, helpers, kernel);
  }

  void AddCodeObject(const ElfFile& file) {
    AddArchitecture(file.cpu);
    Disassembler disassembler(file);
    for (const AmdKernel& entry : ReadAmdKernels(AmdMetadata(file))) {
      v1::Kernel& kernel = AddKernel(entry.name, file.cpu);
      std::map<std::string, uint64_t> numbers = entry.numbers;
      kernel.set_registers(numbers[".vgpr_count"]);
      kernel.set_spill_bytes(numbers[".private_segment_fixed_size"]);
      kernel.set_shared_bytes(numbers[".group_segment_fixed_size"]);
      kernel.set_warp_size(numbers[".wavefront_size"]);
      for (const uint64_t size : entry.parameter_sizes) kernel.add_parameter_sizes(size);
      // FLOAT_DENORM_MODE_32 of COMPUTE_PGM_RSRC1, in the kernel's descriptor.
      const bool flushes = (NumberAt(BytesOf(file, entry.name + ".kd"), 48, 4) >> 16 & 3) == 0;
      ReadAmdNumerics(disassembler.Disassemble("", BytesOf(file, entry.name)), flushes, kernel);
    }
  }

  static std::string_view AmdMetadata(const ElfFile& file) {
    constexpr uint64_t kMetadataNote = 32;
    const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
    const ElfSection* notes = FindSection(file, ".note");
    for (std::string_view rest = notes != nullptr ? notes->bytes : ""; !rest.empty();) {
      const uint64_t size = NumberAt(rest, 4, 4);
      const uint64_t type = NumberAt(rest, 8, 4);
      rest.remove_prefix(std::min(sizeof(Elf64_Nhdr) + padded(NumberAt(rest, 0, 4)), rest.size()));
      if (type == kMetadataNote) return rest.substr(0, size);
      rest.remove_prefix(std::min(padded(size), rest.size()));
    }
    return "";
  }

  static std::string_view BytesOf(const ElfFile& file, std::string_view name) {
    for (const std::vector<ElfSymbol>* symbols : {&file.symbols, &file.dynamic_symbols}) {
      const auto symbol = std::ranges::find(*symbols, name, &ElfSymbol::name);
      if (symbol == symbols->end() || !symbol->section) continue;
      const ElfSection& section = file.sections[symbol->section.value_or(0)];
      return section.bytes.substr(std::min(symbol->value - section.address, section.bytes.size()),
                                  symbol->size);
    }
    return "";
  }

  v1::Target code_;
  std::vector<std::string> ptx_;
};

}  // namespace

v1::Target FindKernels(std::string_view bytes) { return KernelFinder().Find(bytes); }

}  // namespace lockstep::engine::binary
