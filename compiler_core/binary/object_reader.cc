#include "compiler_core/binary/object_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "compiler_core/binary/decode.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/Decompressor.h"
#include "llvm/Object/ELFObjectFile.h"

namespace lockstep::engine::binary {
namespace {

namespace object = llvm::object;

template <typename T>
T OrDefault(llvm::Expected<T> value) {
  if (value) return std::move(*value);
  llvm::consumeError(value.takeError());
  return T();
}

void Ignore(llvm::Error error) { llvm::consumeError(std::move(error)); }

template <typename T>
bool IsValue(llvm::Expected<T> value) {
  return !llvm::errorToBool(value.takeError());
}

// LLVM ends the process when it comes upon a damaged table of symbols or relocations.
template <typename Layout>
bool HasDamagedTable(const object::ObjectFile& file) {
  const auto* typed = llvm::dyn_cast<object::ELFObjectFile<Layout>>(&file);
  if (typed == nullptr) return false;
  const object::ELFFile<Layout>& elf = typed->getELFFile();
  return !std::ranges::all_of(OrDefault(elf.sections()), [&](const auto& section) {
    switch (section.sh_type) {
      case llvm::ELF::SHT_SYMTAB:
      case llvm::ELF::SHT_DYNSYM:
        return IsValue(elf.symbols(&section));
      case llvm::ELF::SHT_REL:
        return IsValue(elf.rels(section)) && IsValue(elf.getSection(section.sh_link));
      case llvm::ELF::SHT_RELA:
        return IsValue(elf.relas(section)) && IsValue(elf.getSection(section.sh_link));
      default:
        return true;
    }
  });
}

// LLVM's msgpack::Document aborts on a map key that is a container, and on an extension type.
bool HasOnlyTextKeys(llvm::StringRef message_pack) {
  using llvm::msgpack::Type;
  struct Container {
    bool is_map;
    uint64_t left;
  };
  llvm::msgpack::Reader reader(message_pack);
  for (std::vector<Container> open = {{false, 1}}; !open.empty();) {
    llvm::msgpack::Object next;
    if (!OrDefault(reader.read(next)) || next.Kind == Type::Extension) return false;
    const bool is_key = open.back().left-- % 2 == 0 && open.back().is_map;
    if (is_key && next.Kind != Type::String) return false;
    if (next.Kind == Type::Array) open.push_back({false, next.Length});
    if (next.Kind == Type::Map) open.push_back({true, 2 * next.Length});
    while (!open.empty() && open.back().left == 0) open.pop_back();
  }
  return true;
}

std::string TextOf(const llvm::msgpack::DocNode& node) {
  return node.isString() ? node.getString().str() : "";
}

std::unique_ptr<object::ObjectFile> OpenElf(std::string_view bytes) {
  if (!bytes.starts_with(llvm::ELF::ElfMagic)) return nullptr;
  auto file = OrDefault(object::ObjectFile::createELFObjectFile({bytes, "file"}));
  if (file == nullptr || HasDamagedTable<object::ELF64LE>(*file) ||
      HasDamagedTable<object::ELF64BE>(*file) || HasDamagedTable<object::ELF32LE>(*file) ||
      HasDamagedTable<object::ELF32BE>(*file))
    return nullptr;
  return file;
}

std::optional<size_t> IndexOf(const object::ObjectFile& file,
                              llvm::Expected<object::section_iterator> section) {
  const auto found = llvm::expectedToOptional(std::move(section));
  if (!found || *found == file.section_end()) return std::nullopt;
  return (*found)->getIndex();
}

std::vector<ElfSymbol> ReadSymbols(const object::ObjectFile& file,
                                   object::ELFObjectFileBase::elf_symbol_iterator_range range) {
  std::vector<ElfSymbol> symbols;
  for (const object::ELFSymbolRef& symbol : range) {
    symbols.push_back({.name = OrDefault(symbol.getName()).str(),
                       .type = symbol.getELFType(),
                       .binding = symbol.getBinding(),
                       .section = IndexOf(file, symbol.getSection()),
                       .value = OrDefault(symbol.getValue()),
                       .size = symbol.getSize()});
  }
  return symbols;
}

std::vector<ElfRelocation> ReadRelocations(const object::ObjectFile& file,
                                           const object::SectionRef& section) {
  std::vector<ElfRelocation> relocations;
  for (const object::ELFRelocationRef relocation : section.relocations()) {
    llvm::SmallString<32> type;
    relocation.getTypeName(type);
    const object::symbol_iterator symbol = relocation.getSymbol();
    relocations.push_back(
        {.offset = relocation.getOffset(),
         .type =
             type == "Unknown" ? "type " + std::to_string(relocation.getType()) : std::string(type),
         .symbol = symbol == file.symbol_end() ? "" : OrDefault(symbol->getName()).str(),
         .addend = OrDefault(relocation.getAddend())});
  }
  return relocations;
}

void Decompress(const object::ObjectFile& file, DecompressionBudget& budget, ElfSection& section) {
  auto decompressor = llvm::expectedToOptional(object::Decompressor::create(
      section.name, section.bytes, file.isLittleEndian(), file.getBytesInAddress() == 8));
  if (!decompressor || !budget.Take(decompressor->getDecompressedSize())) return;
  std::string content;
  if (llvm::errorToBool(decompressor->resizeAndDecompress(content))) return;
  section.decompressed = std::make_shared<const std::string>(std::move(content));
  section.bytes = *section.decompressed;
}

ElfSection ReadSection(const object::ObjectFile& file, const object::ELFSectionRef& source,
                       DecompressionBudget& budget) {
  ElfSection section = {.name = OrDefault(source.getName()).str(),
                        .type = source.getType(),
                        .flags = source.getFlags(),
                        .address = source.getAddress(),
                        .size = source.getSize(),
                        .bytes = OrDefault(source.getContents())};
  if (source.isCompressed()) Decompress(file, budget, section);
  if (!section.bytes.empty() &&
      (section.type == llvm::ELF::SHT_REL || section.type == llvm::ELF::SHT_RELA)) {
    section.relocations = ReadRelocations(file, source);
    section.relocated_section = IndexOf(file, source.getRelocatedSection());
  }
  return section;
}

// Asked to name an AMD GPU that it does not know, LLVM jumps to an arbitrary address. That includes
// gfx940 and gfx941, which it has dropped.
std::string ProcessorOf(const object::ELFObjectFileBase& file) {
  namespace elf = llvm::ELF;
  constexpr std::array kGaps = {
      elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X27, elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X40,
      elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X4B, elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X4D,
      elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X50, elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X56,
      elf::EF_AMDGPU_MACH_AMDGCN_RESERVED_0X57};
  const unsigned number = file.getPlatformFlags() & elf::EF_AMDGPU_MACH;
  const bool is_known =
      number == elf::EF_AMDGPU_MACH_AMDGCN_GFX9_4_GENERIC ||
      (number >= elf::EF_AMDGPU_MACH_AMDGCN_FIRST && number <= elf::EF_AMDGPU_MACH_AMDGCN_GFX1251 &&
       std::ranges::count(kGaps, number) == 0);
  if (file.getEMachine() == elf::EM_AMDGPU && !is_known) return "AMD GPU " + std::to_string(number);
  return file.tryGetCPUName().value_or("").str();
}

std::optional<std::string> Demangled(const std::string& symbol, auto part) {
  llvm::ItaniumPartialDemangler demangler;
  // Compilers add suffixes such as ".intern.1f2e" to local symbols.
  const std::string mangled = symbol.substr(0, symbol.find('.'));
  if (demangler.partialDemangle(mangled.c_str())) return std::nullopt;
  const std::unique_ptr<char, decltype(&free)> text((demangler.*part)(nullptr, nullptr), free);
  return text ? std::optional<std::string>(text.get()) : std::nullopt;
}

}  // namespace

std::optional<ElfFile> ReadElf(std::string_view bytes) {
  const std::unique_ptr<object::ObjectFile> opened = OpenElf(bytes);
  if (opened == nullptr) return std::nullopt;
  const auto& file = llvm::cast<object::ELFObjectFileBase>(*opened);
  ElfFile elf = {.bytes = bytes,
                 .type = file.getEType(),
                 .machine = file.getEMachine(),
                 .flags = file.getPlatformFlags(),
                 .symbols = ReadSymbols(file, file.symbols()),
                 .dynamic_symbols = ReadSymbols(file, file.getDynamicSymbolIterators())};
  // LLVM cannot disassemble a cubin, and has no name for the newest of NVIDIA's processors.
  if (elf.machine != llvm::ELF::EM_CUDA) {
    elf.triple = file.makeTriple().str();
    elf.cpu = ProcessorOf(file);
  }
  DecompressionBudget budget;
  for (const object::ELFSectionRef section : file.sections()) {
    elf.sections.push_back(ReadSection(file, section, budget));
  }
  return elf;
}

LineTableSources ReadLineTableSources(std::string_view elf) {
  const std::unique_ptr<object::ObjectFile> file = OpenElf(elf);
  if (file == nullptr) return {};
  const auto context = llvm::DWARFContext::create(
      *file, llvm::DWARFContext::ProcessDebugRelocations::Process, nullptr, "", Ignore, Ignore);
  const llvm::DWARFObject& sections = context->getDWARFObj();
  llvm::DWARFDataExtractor data(sections, sections.getLineSection(), file->isLittleEndian(), 0);
  LineTableSources sources;
  for (llvm::DWARFDebugLine::SectionParser parser(data, *context, context->normal_units());
       !parser.done();) {
    const llvm::DWARFDebugLine::Prologue header = parser.parseNext(Ignore, Ignore).Prologue;
    for (const llvm::DWARFFormValue& directory : header.IncludeDirectories) {
      sources.directories.emplace_back(llvm::dwarf::toStringRef(directory));
    }
    for (const llvm::DWARFDebugLine::FileNameEntry& entry : header.FileNames) {
      sources.files.push_back(
          {.name = llvm::dwarf::toStringRef(entry.Name).str(),
           .modified = entry.ModTime,
           .size = entry.Length,
           .checksum = header.ContentTypes.HasMD5 ? std::string(entry.Checksum.digest()) : ""});
    }
  }
  return sources;
}

std::optional<std::vector<ArchiveMember>> ReadArchive(std::string_view bytes) {
  if (!bytes.starts_with(object::ArchiveMagic) && !bytes.starts_with(object::ThinArchiveMagic)) {
    return std::nullopt;
  }
  const std::unique_ptr<object::Archive> archive =
      OrDefault(object::Archive::create({bytes, "file"}));
  if (archive == nullptr) return std::nullopt;
  std::vector<ArchiveMember> members;
  llvm::Error error = llvm::Error::success();
  for (const object::Archive::Child& child : archive->children(error, /*SkipInternal=*/false)) {
    members.push_back(
        {.name = OrDefault(child.getName()).str(),
         .modified = static_cast<uint64_t>(llvm::sys::toTimeT(OrDefault(child.getLastModified()))),
         .owner = OrDefault(child.getUID()),
         .group = OrDefault(child.getGID()),
         .mode = OrDefault(child.getAccessMode()),
         // For a thin archive, LLVM would open the files that it names.
         .bytes = archive->isThin() ? llvm::StringRef() : OrDefault(child.getBuffer())});
    // LLVM does not check that the last member ends inside the file.
    const std::string_view content = members.back().bytes;
    if (!content.empty() && content.data() - bytes.data() + content.size() > bytes.size()) {
      members.back().bytes = {};
    }
  }
  if (llvm::errorToBool(std::move(error))) return std::nullopt;
  return members;
}

std::vector<AmdKernel> ReadAmdKernels(std::string_view message_pack) {
  std::vector<AmdKernel> kernels;
  llvm::msgpack::Document document;
  if (!HasOnlyTextKeys(message_pack) || !document.readFromBlob(message_pack, /*Multi=*/false) ||
      !document.getRoot().isMap())
    return kernels;
  const auto number = [](const llvm::msgpack::DocNode& node) {
    return node.getKind() == llvm::msgpack::Type::UInt ? node.getUInt() : 0;
  };
  for (auto& entry : document.getRoot().getMap()["amdhsa.kernels"].getArray(/*Convert=*/true)) {
    llvm::msgpack::MapDocNode& fields = entry.getMap(/*Convert=*/true);
    AmdKernel& kernel = kernels.emplace_back();
    kernel.name = TextOf(fields[".name"]);
    for (const auto& [key, value] : fields) kernel.numbers[TextOf(key)] = number(value);
    for (auto& argument : fields[".args"].getArray(/*Convert=*/true)) {
      llvm::msgpack::MapDocNode& about = argument.getMap(/*Convert=*/true);
      if (!TextOf(about[".value_kind"]).starts_with("hidden_"))
        kernel.parameter_sizes.push_back(number(about[".size"]));
    }
  }
  return kernels;
}

std::string FunctionName(const std::string& symbol) {
  return Demangled(symbol, &llvm::ItaniumPartialDemangler::getFunctionName).value_or(symbol);
}

std::string FunctionParameters(const std::string& symbol) {
  return Demangled(symbol, &llvm::ItaniumPartialDemangler::getFunctionParameters).value_or("");
}

}  // namespace lockstep::engine::binary
