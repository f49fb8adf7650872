#include "compiler_core/probes/mlir/dump_reader.h"

#include <algorithm>
#include <utility>

#include "compiler_core/probes/llvm/guest/digest.h"

namespace lockstep::engine {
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
  constexpr std::string_view kGenericName = "sym_name = \"";
  if (const size_t name = line.find(kGenericName); name != std::string_view::npos) {
    line.remove_prefix(name + kGenericName.size());
    return std::string(line.substr(0, line.find('"')));
  }
  const size_t at = line.find(" @");
  if (at == std::string_view::npos || line.find_first_of("(%={") < at) return "";
  line.remove_prefix(at + 2);
  return std::string(line.substr(0, line.find_first_of("( :\n")));
}

// Splits a module's text by symbol. Text that belongs to no symbol, such as attribute aliases, is
// returned under "".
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

// The first line of a dump's operation, which comes after the aliases.
std::string_view HeadOf(std::string_view text) {
  while (text.starts_with('#') || text.starts_with('!')) TakeLine(text);
  return TakeLine(text);
}

bool IsModule(std::string_view text) {
  return HeadOf(text).starts_with("module") || HeadOf(text).starts_with("\"builtin.module\"");
}

// Whether the dump is in the generic form, as in `"func.func"() ...`. The printer verifies an
// operation first, and falls back on this form if it is invalid.
bool IsGeneric(std::string_view text) { return HeadOf(text).starts_with('"'); }

// Returns the name of the pass from the rest of a banner, which is "CSE (cse) //----- //" or "CSE:
// cse{options} //----- //". "Failed" may follow the name. A pass without a name of its own is
// called after its class, from which an anonymous namespace is removed.
std::string_view PassOf(std::string_view title) {
  for (const std::string_view space : {"(anonymous namespace)::", "{anonymous}::"}) {
    if (const size_t at = title.find(space); at != std::string_view::npos)
      title.remove_prefix(at + space.size());
  }
  title = title.substr(0, title.find_first_of(" \n"));
  return title.substr(0, title.size() - (title.ends_with(':') ? 1 : 0));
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
    pass_ = PassOf(line);
    failed_ = !is_before_ && line.find(" Failed") != std::string_view::npos;
    if (first_pass_.empty()) first_pass_ = pass_;
    if ((is_before_ || failed_) && !stopped_) writer_.Running(pass_);
    stopped_ = stopped_ || (failed_ && !many_modules_);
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
  std::map<std::string, std::string> parts = {{SymbolOf(HeadOf(text_)), text_}};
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
  WatchValidity();
  pass_.clear();
  text_.clear();
  empty_lines_ = 0;
}

void MlirDumpReader::WatchValidity() {
  const std::string symbol = SymbolOf(HeadOf(text_));
  std::string& last = last_dumps_[symbol];
  const bool was_valid = !last.empty() && !IsGeneric(last);
  if (!is_before_ && was_valid && IsGeneric(text_)) breakages_.push_back({symbol, pass_, last});
  if (!is_before_ && IsGeneric(last) && !IsGeneric(text_)) {
    // A module is invalid while one of its functions is, so repairing either may repair the other.
    std::erase_if(breakages_, [&](const Breakage& each) {
      return each.symbol == symbol || each.symbol.empty() || IsModule(text_);
    });
  }
  last = text_;
}

void MlirDumpReader::BlameInvalidIr() {
  if (!breakages_.empty())
    writer_.Output(wire::kBrokenBy + breakages_[0].pass, breakages_[0].input);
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

}  // namespace lockstep::engine
