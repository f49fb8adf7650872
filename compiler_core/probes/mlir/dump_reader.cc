#include "compiler_core/probes/mlir/dump_reader.h"

#include <algorithm>
#include <utility>

#include "compiler_core/probes/llvm/guest/digest.h"

namespace lockstep {
namespace {

constexpr std::string_view kBanner = "// -----// IR Dump ";
constexpr std::string_view kParser = "front end";

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

// "f" for a line such as "func.func private @f(%a: i32) {". Empty if it defines no symbol.
std::string SymbolOf(std::string_view line) {
  const size_t at = line.find(" @");
  if (at == std::string_view::npos || line.find_first_of("(%={") < at) return "";
  line.remove_prefix(at + 2);
  return std::string(line.substr(0, line.find_first_of("( :\n")));
}

// By symbol. What belongs to none, such as aliases of attributes, is under "".
std::map<std::string, std::string> SplitModule(std::string_view text) {
  std::map<std::string, std::string> parts = {{"", ""}};
  std::string symbol;
  while (!text.empty()) {
    std::string_view line = TakeLine(text);
    const size_t indent = line.find_first_not_of(' ');
    if (indent == 0) symbol.clear();
    if (indent == 2 && line[2] != '}' && line[2] != '^') symbol = SymbolOf(line);
    if (!symbol.empty()) line.remove_prefix(std::min<size_t>(indent, 2));
    parts[symbol] += line;
  }
  return parts;
}

bool IsModule(std::string_view text) {
  while (text.starts_with('#') || text.starts_with('!')) TakeLine(text);
  return text.starts_with("module") || text.starts_with("\"builtin.module\"");
}

}  // namespace

MlirDumpReader::MlirDumpReader(StageWriter& writer, bool many_modules)
    : writer_(writer), many_modules_(many_modules) {
  writer_.Emitter("printer");
}

std::string MlirDumpReader::Read(std::string_view bytes) {
  std::string messages;
  while (!bytes.empty()) {
    partial_line_ += TakeLine(bytes);
    if (!partial_line_.ends_with('\n')) break;
    if (!ReadLine(partial_line_)) messages += partial_line_;
    partial_line_.clear();
  }
  return messages;
}

std::string MlirDumpReader::Finish() {
  EndDump();
  return std::exchange(partial_line_, "");
}

bool MlirDumpReader::ReadLine(std::string_view line) {
  if (line.starts_with(kBanner)) {
    EndDump();
    line.remove_prefix(kBanner.size());
    is_before_ = line.starts_with("Before ");
    line.remove_prefix(line.find(' ') + 1);
    // "CSE (cse) //----- //", or "CSE: cse{options} //----- //"; "Failed" may follow the name.
    pass_ = line.substr(0, line.find_first_of(" :\n"));
    if (first_pass_.empty()) first_pass_ = pass_;
    if (is_before_) writer_.Running(pass_);
    return true;
  }
  if (pass_.empty()) return false;
  if (line == "\n") {
    if (++empty_lines_ <= 2) return true;
  } else if (empty_lines_ == 0 || line.starts_with("{-#")) {
    empty_lines_ = 0;
    text_ += line;
    return true;
  }
  EndDump();
  return false;
}

void MlirDumpReader::EndDump() {
  if (pass_.empty()) return;
  const bool is_module = IsModule(text_);
  std::map<std::string, std::string> parts = {{SymbolOf(text_), text_}};
  if (is_module) parts = SplitModule(text_);
  if (is_module && !is_before_ && !many_modules_) {
    for (const auto& [name, subject] : subjects_) {
      if (subject.digest != 0) parts.try_emplace(name);
    }
  }
  bool first = true;
  for (const auto& [name, text] : parts) {
    const auto known = subjects_.find(name);
    if (is_before_ && known != subjects_.end()) {
      const bool is_next_input = many_modules_ && pass_ == first_pass_ &&
                                 known->second.digest != (llvm_probe::HashBytes(text) | 1);
      if (!is_next_input) continue;
      ++known->second.generation;
    }
    Record(is_before_ ? kParser : pass_, name, text, std::exchange(first, false));
  }
  pass_.clear();
  text_.clear();
  empty_lines_ = 0;
}

void MlirDumpReader::Record(std::string_view stage, const std::string& name, std::string_view text,
                            bool first) {
  Subject& subject = subjects_[name];
  const uint64_t digest = text.empty() ? 0 : llvm_probe::HashBytes(text) | 1;
  const bool changed = std::exchange(subject.digest, digest) != digest;
  const std::string shown =
      subject.generation == 0 ? name : name + " #" + std::to_string(subject.generation + 1);
  if (first) {
    writer_.Stage(stage, shown, {digest, digest}, 0);
  } else if (changed) {
    writer_.Part(shown, {digest, digest});
  }
  if (changed && writer_.Captures(shown)) writer_.Text(text);
}

}  // namespace lockstep
