#include "compiler_core/binary/disassembler.h"

#include <elf.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/subprocess.h"
#include "compiler_core/binary/filter.h"
#include "compiler_core/binary/line_diff.h"
#include "compiler_core/binary/vendor_headers.h"
#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

namespace lockstep::engine::binary {
namespace {

constexpr size_t kMostInstructions = 200'000;
constexpr size_t kLongestAmdInstruction = 32;
constexpr std::chrono::seconds kNvdisasmLimit(10);

std::string Tidy(std::string_view instruction) {
  std::string text(instruction);
  std::ranges::replace(text, '\t', ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

// Reads lines such as `.section .text.f,"ax",@progbits` and `/*0010*/ S2R R0, SR_TID.X ;`.
// Where the source line changes, there is a `//## File "k.cu", line 5` for each level of inlining,
// from the inside out.
std::map<std::string, std::vector<Instruction>> RunNvdisasm(std::string_view cubin,
                                                            bool with_lines) {
  static const LazyRE2 kPlace = {R"re(^//## File "(.*?)", line (\d{1,9}))re", RE2::Latin1};
  const char* path = std::getenv("PATH");
  if (path == nullptr || *path == '\0') return {};
  const std::string program = FindProgram("nvdisasm", path);
  if (program.empty()) return {};
  std::vector<std::string> command = {program, "--print-code"};
  if (with_lines) command.emplace_back("--print-line-info-inline");
  const std::string output = RunFilter(command, {cubin}, path, kNvdisasmLimit).value_or("");

  std::map<std::string, std::vector<Instruction>> sections;
  std::string section;
  Instruction next;
  bool is_placed = false;
  for (std::string_view rest = output; !rest.empty();) {
    std::string_view line = absl::StripAsciiWhitespace(TakeLine(rest));
    if (absl::ConsumePrefix(&line, ".section\t")) section = line.substr(0, line.find(','));
    if (!is_placed && line.starts_with("//##") &&
        RE2::PartialMatch(line, *kPlace, &next.file, &next.line)) {
      is_placed = !IsVendorHeader(next.file);
      if (!is_placed) next = {};
    }
    const size_t close = line.find("*/");
    if (line.starts_with("/*") && close != std::string_view::npos &&
        absl::SimpleHexAtoi(line.substr(2, close - 2), &next.offset)) {
      next.text = Tidy(absl::StripSuffix(line.substr(close + 2), ";"));
      sections[section].push_back(next);
      is_placed = false;
    }
  }
  return sections;
}

LLVMDisasmContextRef CreateContext(const ElfFile& file) {
  // For an older or unknown AMD GPU, LLVM would end the process.
  if (file.machine == EM_AMDGPU && !RE2::PartialMatch(file.cpu, "^gfx[891]")) return nullptr;
  LLVMInitializeAllTargetInfos();
  LLVMInitializeAllTargetMCs();
  LLVMInitializeAllDisassemblers();
  LLVMDisasmContextRef context = LLVMCreateDisasmCPUFeatures(
      file.triple.c_str(), file.cpu.c_str(), file.machine == EM_AARCH64 ? "+all" : "", nullptr, 0,
      nullptr, nullptr);
  if (context != nullptr) LLVMSetDisasmOptions(context, LLVMDisassembler_Option_PrintImmHex);
  return context;
}

}  // namespace

Disassembler::~Disassembler() {
  if (context_ && *context_ != nullptr) LLVMDisasmDispose(*context_);
}

std::vector<Instruction> Disassembler::Disassemble(const std::string& section,
                                                   std::string_view code) {
  if (file_.machine == EM_CUDA) {
    if (!sass_) sass_ = RunNvdisasm(file_.bytes, with_lines_);
    return (*sass_)[section];
  }
  if (!context_) context_ = CreateContext(file_);
  if (*context_ == nullptr) return {};

  const size_t word = file_.machine == EM_X86_64 || file_.machine == EM_386 ? 1 : 4;
  // LLVM crashes on an instruction for AMD's GPUs whose literal lies beyond the end of the code.
  std::vector<uint8_t> padded(code.begin(), code.end());
  if (file_.machine == EM_AMDGPU) padded.resize(code.size() + kLongestAmdInstruction);
  uint8_t* bytes = padded.data();
  std::vector<Instruction> instructions;
  for (size_t offset = 0; offset < code.size() && instructions.size() < kMostInstructions;) {
    char text[256];
    const size_t size = LLVMDisasmInstruction(*context_, bytes + offset, padded.size() - offset,
                                              offset, text, sizeof text);
    instructions.push_back(
        {offset, size == 0 ? absl::StrFormat(".byte 0x%02x", bytes[offset]) : Tidy(text)});
    offset += size == 0 ? word : size;
  }
  return instructions;
}

}  // namespace lockstep::engine::binary
