#include <elf.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler_core/binary/elf_code.h"
#include "compiler_core/binary/formats.h"
#include "compiler_core/binary/object_reader.h"

namespace lockstep::engine::binary {
namespace {

using File = std::shared_ptr<const ElfFile>;

// Shorter runs of printable bytes turn up in numbers by chance.
constexpr size_t kShortestStringInData = 5;

// Sections that tools compute from the others.
constexpr std::string_view kDerivedPrefixes[] = {
    ".debug_",       ".dynamic",     ".eh_frame",      ".gcc_except_table",
    ".gnu.hash",     ".gnu.version", ".gnu_debuglink", ".got",
    ".group",        ".hash",        ".llvm_addrsig",  ".note.gnu.build-id",
    ".nv.callgraph", ".nv.info",     ".nv.merc.",      ".nv.capmerc.",
    ".nv_debug_",    ".relr.",       ".sframe",
};

bool IsDerived(std::string_view section) {
  return std::ranges::any_of(kDerivedPrefixes,
                             [&](std::string_view prefix) { return section.starts_with(prefix); });
}

std::string NameIn(std::initializer_list<std::string_view> names, uint8_t value) {
  return value < names.size() ? std::string(names.begin()[value]) : absl::StrCat("type ", value);
}

// The symbol that holds `offset` of a section, as "table+0x8".
std::string Locate(const ElfFile& file, size_t section, uint64_t offset) {
  const uint64_t address = file.sections[section].address + offset;
  for (const ElfSymbol& symbol : file.symbols) {
    if (symbol.section == section && symbol.type != STT_SECTION &&
        address - symbol.value < symbol.size) {
      return absl::StrFormat("%s+0x%x", symbol.name, address - symbol.value);
    }
  }
  return "";
}

Part SymbolsPart(const File& file, const std::string& name, const std::vector<ElfSymbol>& symbols) {
  const auto list = [file, &symbols](bool with_addresses) {
    Listing listing;
    for (const ElfSymbol& symbol : symbols) {
      const std::string type =
          NameIn({"NOTYPE", "OBJECT", "FUNC", "SECTION", "FILE", "COMMON", "TLS"}, symbol.type);
      Line line = {absl::StrCat(type, " symbol"),
                   absl::StrCat(symbol.name, " ", type, " ",
                                NameIn({"LOCAL", "GLOBAL", "WEAK"}, symbol.binding))};
      if (with_addresses) {
        absl::StrAppend(&line.place, " ", symbol.name);
        absl::StrAppendFormat(&line.text, " at %s:0x%x size %d",
                              symbol.section ? file->sections[*symbol.section].name : "none",
                              symbol.value, symbol.size);
      }
      listing.push_back(std::move(line));
    }
    return listing;
  };
  return {
      .name = name,
      .views = {{Rank::kName, "symbols", [list] { return list(/*with_addresses=*/false); }},
                {Rank::kRedundant, "symbols", [list] { return list(/*with_addresses=*/true); }}}};
}

Part SectionsPart(const File& file) {
  const auto list = [file](bool with_sizes) {
    Listing listing;
    for (const ElfSection& section : file->sections) {
      listing.push_back(
          with_sizes
              ? Line{absl::StrCat("entry ", section.name),
                     absl::StrFormat("%s type 0x%x flags 0x%x address 0x%x size %d", section.name,
                                     section.type, section.flags, section.address, section.size)}
              : Line{"entry", section.name});
    }
    return listing;
  };
  return {.name = "section table",
          .views = {{Rank::kName, "sections", [list] { return list(/*with_sizes=*/false); }},
                    {Rank::kRedundant, "sections", [list] { return list(/*with_sizes=*/true); }}}};
}

Part RelocationsPart(const File& file, const ElfSection& section) {
  const auto list = [file, &section](bool exact) {
    Listing listing;
    for (const ElfRelocation& relocation : section.relocations) {
      listing.push_back({absl::StrFormat("relocation at 0x%x", relocation.offset),
                         absl::StrFormat("0x%x %s %s%+d", relocation.offset, relocation.type,
                                         relocation.symbol, relocation.addend),
                         exact ? "" : absl::StrCat(relocation.type, " ", relocation.symbol)});
    }
    return listing;
  };
  const bool derived =
      section.relocated_section && IsDerived(file->sections[*section.relocated_section].name);
  return {.name = section.name,
          .views = {{derived ? Rank::kRedundant : Rank::kReference, "",
                     [list] { return list(/*exact=*/false); }},
                    {derived ? Rank::kRedundant : Rank::kDerived, "",
                     [list] { return list(/*exact=*/true); }}}};
}

Listing ListSources(const ElfFile& file) {
  const LineTableSources sources = ReadLineTableSources(file.bytes);
  Listing listing;
  for (const std::string& directory : sources.directories) {
    listing.push_back({"directory", absl::StrCat("directory ", directory)});
  }
  for (const SourceFile& source : sources.files) {
    listing.push_back({"file", absl::StrCat("file ", source.name)});
    const auto add = [&](std::string_view field, const std::string& value) {
      listing.push_back({absl::StrCat(field, " of ", source.name),
                         absl::StrCat("  ", field, " of ", source.name, " ", value)});
    };
    if (source.modified != 0) add("modification time", TimeText(source.modified));
    if (source.size != 0) add("size", absl::StrCat(source.size));
    if (!source.checksum.empty()) add("checksum", source.checksum);
  }
  return listing;
}

// Such as the libraries that are needed, and where to look for them.
Listing ListOtherDynamicStrings(const ElfFile& file, std::string_view bytes) {
  std::set<std::string_view> symbols;
  for (const ElfSymbol& symbol : file.dynamic_symbols) symbols.insert(symbol.name);
  Listing strings = ListStrings(bytes, 1);
  std::erase_if(strings, [&](const Line& line) { return symbols.contains(line.text); });
  return strings;
}

bool HoldsDeviceCodeOrBitcode(std::string_view section) {
  return section == ".nv_fatbin" || section == "__nv_relfatbin" || section == ".hip_fatbin" ||
         section == ".llvmbc" || section == ".llvm.lto" ||
         section.starts_with("__CLANG_OFFLOAD_BUNDLE__");
}

Part DataPart(const File& file, size_t index) {
  const ElfSection& section = file->sections[index];
  const std::string_view bytes = section.bytes;
  Part part = {.name = section.name,
               .bytes = bytes,
               .rank_of_bytes = IsDerived(section.name) ? Rank::kDerived : Rank::kData,
               .locate = [file, index](size_t offset) { return Locate(*file, index, offset); },
               .owner = file};
  const auto strings = [&](Rank rank, size_t shortest) {
    part.views = {{rank, "strings", [=] { return ListStrings(bytes, shortest); }}};
  };
  if (HoldsDeviceCodeOrBitcode(section.name)) {
    part.is_file = true;
    part.rank_of_bytes = Rank::kName;
  } else if (section.type == SHT_STRTAB) {
    part.rank_of_bytes = Rank::kRedundant;
    if (section.name == ".dynstr") {
      part.views = {
          {Rank::kName, "strings", [=] { return ListOtherDynamicStrings(*file, bytes); }}};
    }
  } else if (section.name == ".debug_line") {
    part.views = {{Rank::kName, "sources", [file] { return ListSources(*file); }}};
  } else if ((section.flags & SHF_STRINGS) != 0 || section.name == ".debug_str") {
    strings(Rank::kName, 1);
  } else if (section.name == ".debug_info" || section.name.starts_with(".nv_debug_ptx_txt")) {
    strings(Rank::kReference, kShortestStringInData);
  } else if (!IsDerived(section.name)) {
    strings(Rank::kName, kShortestStringInData);
  }
  return part;
}

}  // namespace

std::optional<Parts> SplitElf(std::string_view bytes) {
  std::optional<ElfFile> read = ReadElf(bytes);
  if (!read) return std::nullopt;
  const File file = std::make_shared<const ElfFile>(*std::move(read));
  Parts parts = {
      ListedPart("ELF header", "fields",
                 {{"type", absl::StrCat("type ", file->type)},
                  {"machine", absl::StrCat("machine ", file->machine)},
                  {"flags", absl::StrFormat("flags 0x%x", file->flags)}}),
      SymbolsPart(file, ".symtab", file->symbols),
      SymbolsPart(file, ".dynsym", file->dynamic_symbols),
      SectionsPart(file),
  };
  for (size_t index = 0; index < file->sections.size(); ++index) {
    const ElfSection& section = file->sections[index];
    if (section.type == SHT_REL || section.type == SHT_RELA) {
      parts.push_back(RelocationsPart(file, section));
    } else if (section.type != SHT_SYMTAB && section.type != SHT_DYNSYM &&
               (section.flags & SHF_EXECINSTR) == 0) {
      parts.push_back(DataPart(file, index));
    }
  }
  std::ranges::move(SplitCode(file), std::back_inserter(parts));
  return parts;
}

}  // namespace lockstep::engine::binary
