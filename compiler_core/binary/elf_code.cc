#include "compiler_core/binary/elf_code.h"

#include <elf.h>

#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "compiler_core/binary/disassembler.h"

namespace lockstep::engine::binary {
namespace {

// The names of a section's functions, by offset.
using Functions = std::map<uint64_t, std::string>;

std::map<size_t, Functions> FunctionsBySection(const ElfFile& file) {
  std::map<size_t, Functions> functions;
  for (const ElfSymbol& symbol : file.symbols.empty() ? file.dynamic_symbols : file.symbols) {
    if (symbol.type != STT_FUNC || !symbol.section) continue;
    const ElfSection& section = file.sections[*symbol.section];
    const uint64_t offset = symbol.value - section.address;
    // nvdisasm works on whole sections.
    if (offset >= section.bytes.size() || (file.machine == EM_CUDA && offset > 0)) continue;
    // Of several names for one function, take the same one whatever their order.
    std::string& name = functions[*symbol.section][offset];
    if (name.empty() || symbol.name < name) name = symbol.name;
  }
  return functions;
}

// Replaces hexadecimal numbers and label numbers by "#". One added instruction shifts every address
// after it, so the first comparison ignores numbers.
std::string WithoutNumbers(std::string_view text) {
  std::string shape;
  for (size_t at = 0; at < text.size();) {
    if (text.substr(at).starts_with("0x") || text.substr(at).starts_with("_x_")) {
      if (shape.ends_with('-')) shape.pop_back();
      at = text.find('x', at) + 1;
      while (at < text.size() && (text[at] == '_' || absl::ascii_isxdigit(text[at]))) ++at;
      shape += '#';
    } else {
      shape += text[at++];
    }
  }
  return shape;
}

Part FunctionPart(const std::shared_ptr<const ElfFile>& file,
                  const std::shared_ptr<Disassembler>& disassembler, const ElfSection& section,
                  const std::string& function, std::string_view code) {
  const auto locate = [function](size_t offset) {
    return absl::StrFormat("%s+0x%x", function, offset);
  };
  const auto list = [=, &section](bool exact) {
    Listing listing;
    for (Instruction& instruction : disassembler->Disassemble(section.name, code)) {
      std::string key = exact ? "" : WithoutNumbers(instruction.text);
      listing.push_back({locate(instruction.offset), std::move(instruction.text), std::move(key)});
    }
    return listing;
  };
  // In a linked file most numbers that differ are addresses. In an object those are still zero.
  const bool linked = file->type != ET_REL && file->machine != EM_CUDA;
  const Rank numbers = linked ? Rank::kReference : Rank::kData;
  const bool own_section = !function.empty() && section.name.ends_with("." + function);
  return {
      .name = section.name.substr(0, section.name.size() - (own_section ? function.size() + 1 : 0)),
      .detail = function,
      .bytes = code,
      .views = {{Rank::kCode, "", [list] { return list(/*exact=*/false); }},
                {numbers, "", [list] { return list(/*exact=*/true); }}},
      .rank_of_bytes = numbers,
      .locate = locate,
      .owner = file};
}

}  // namespace

Parts SplitCode(const std::shared_ptr<const ElfFile>& file) {
  const auto disassembler = std::make_shared<Disassembler>(*file);
  std::map<size_t, Functions> by_section = FunctionsBySection(*file);
  Listing order;
  Parts parts;
  for (size_t index = 0; index < file->sections.size(); ++index) {
    const ElfSection& section = file->sections[index];
    if ((section.flags & SHF_EXECINSTR) == 0 || section.bytes.empty()) continue;
    Functions& functions = by_section[index];
    functions.try_emplace(0);  // For code that has no symbol.
    for (auto at = functions.begin(); at != functions.end();) {
      const auto& [begin, name] = *at++;
      const uint64_t end = at == functions.end() ? section.bytes.size() : at->first;
      if (!name.empty()) order.push_back({"entry", name});
      parts.push_back(FunctionPart(file, disassembler, section, name,
                                   section.bytes.substr(begin, end - begin)));
    }
  }
  parts.insert(parts.begin(), ListedPart("function list", "functions", std::move(order)));
  return parts;
}

}  // namespace lockstep::engine::binary
