#include "compiler_core/probes/llvm/guest/dump_text.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <unordered_map>

#include "compiler_core/probes/llvm/guest/digest.h"

namespace lockstep::engine::llvm_probe {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Removes the first line from `text` and returns it, with its newline.
std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

bool IsNameCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '$' ||
         c == '-';
}

// The length of the token that begins `text`: a name or a quoted string, either with its sigil, or
// else one character.
size_t TokenLength(std::string_view text) {
  size_t end = std::string_view("%@!#").find(text.front()) != std::string::npos ? 1 : 0;
  if (end < text.size() && text[end] == '"') {
    return std::min(text.find('"', end + 1), text.size() - 1) + 1;
  }
  while (end < text.size() && IsNameCharacter(text[end])) ++end;
  return std::max<size_t>(end, 1);
}

bool IsNumber(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string::npos;
}

// The name in a `define` or `declare` line, spelt as the plugin spells it.
std::string FunctionName(std::string_view line) {
  while (!line.empty() && !line.starts_with('@')) line.remove_prefix(TokenLength(line));
  if (line.empty()) return "@";
  const std::string_view token = line.substr(0, TokenLength(line));
  if (IsNumber(token.substr(1))) return std::string(token);
  if (!token.starts_with("@\"")) return std::string(token.substr(1));
  std::string name;
  for (size_t at = 2; at + 1 < token.size(); ++at) {
    uint8_t byte = token[at];
    if (byte == '\\' && token[at + 1] == '\\') {
      ++at;
    } else if (byte == '\\' && at + 3 < token.size()) {
      std::from_chars(&token[at + 1], &token[at + 3], byte, 16);
      at += 2;
    }
    name += static_cast<char>(byte);
  }
  return name;
}

// Replaces each distinct token with the number of its first appearance.
class Ordinals {
 public:
  void Append(std::string_view token, std::string& to) {
    to += '\0';
    to += std::to_string(seen_.try_emplace(token, seen_.size()).first->second);
  }

 private:
  std::unordered_map<std::string_view, size_t> seen_;
};

class TextDigester {
 public:
  explicit TextDigester(bool machine_code) : machine_code_(machine_code) {}

  void AddLine(std::string_view line) {
    const size_t indent = std::min(line.find_first_not_of(' '), line.size());
    in_shape_ = !line.substr(indent).starts_with("uselistorder") &&
                !line.substr(indent).starts_with("; uselistorder") &&
                !line.starts_with(kModuleBegins) && line != "\n";
    for (std::string_view before; !line.empty();) {
      const std::string_view token = line.substr(0, TokenLength(line));
      line.remove_prefix(token.size());
      const bool is_label = before.empty() && line.starts_with(':') && !machine_code_;
      AddToken(token, before, is_label);
      // The predecessors that follow a label are listed in the order of the block's use-list.
      if (is_label) in_shape_ = false;
      before = token;
    }
  }

  SubjectDigests Finish() const { return Combine(HashBytes(shape_) | 1, HashBytes(exact_)); }

 private:
  static bool CountsThroughModule(std::string_view token, std::string_view before) {
    if (token.starts_with('!') || (token.starts_with('#') && before == " ")) {
      return IsNumber(token.substr(1));
    }
    return (token.starts_with("0x") && before == "<") || token.starts_with("%\"type 0x") ||
           token.starts_with(".Ltmp") || token.starts_with("Ltmp");
  }

  void AddToken(std::string_view token, std::string_view before, bool is_label) {
    if (CountsThroughModule(token, before)) {
      const size_t begin = exact_.size();
      numbers_.Append(token, exact_);
      if (in_shape_) shape_.append(exact_, begin);
      return;
    }
    exact_ += token;
    if (!in_shape_) return;
    if (machine_code_) {
      shape_ += WithoutIrName(token);
    } else if (is_label || token.starts_with('%')) {
      names_.Append(token.substr(is_label ? 0 : 1), shape_);
    } else {
      shape_ += token;
    }
  }

  // Machine code borrows names from the IR: bb.1.entry, %stack.0.x, %ir.x.
  static std::string_view WithoutIrName(std::string_view token) {
    if (token.starts_with("%ir")) return "%ir";
    if (!token.starts_with("bb.") && !token.starts_with("%stack.")) return token;
    return token.substr(0, token.find_first_not_of(kDigits, token.find('.') + 1));
  }

  const bool machine_code_;
  bool in_shape_ = true;
  std::string exact_;
  std::string shape_;
  Ordinals numbers_;
  Ordinals names_;
};

}  // namespace

Dump SplitDump(std::string_view text) {
  Dump dump;
  text.remove_prefix(std::min(text.find_first_not_of('\n'), text.size()));
  if (text.starts_with(kMachineCodeBegins)) {
    std::string_view name = text.substr(0, text.find('\n')).substr(kMachineCodeBegins.size());
    name = name.substr(0, name.rfind(':'));
    dump.functions.push_back({std::string(name), std::string(text)});
    dump.machine_code = true;
    return dump;
  }

  const bool whole_module = text.starts_with(kModuleBegins);
  std::string rest;
  std::string comment;
  while (!text.empty()) {
    std::string_view line = TakeLine(text);
    const bool defines = line.starts_with("define ");
    if (line.starts_with("; Function Attrs:") || line.starts_with("; Materializable")) {
      comment += line;
    } else if (defines || line.starts_with("declare ")) {
      Dump::Function& function =
          dump.functions.emplace_back(FunctionName(line), std::move(comment));
      comment.clear();
      rest += (defines ? "define @" : "declare @") + function.name + "\n";
      function.text += line;
      while (defines && line != "}\n" && !text.empty()) function.text += line = TakeLine(text);
    } else if (line != "\n") {
      rest += line;
    }
  }
  if (whole_module) {
    dump.module = std::move(rest);
  } else if (dump.functions.empty()) {
    dump.blocks = std::move(rest);
  }
  return dump;
}

SubjectDigests DigestText(std::string_view text, bool machine_code) {
  TextDigester digester(machine_code);
  while (!text.empty()) digester.AddLine(TakeLine(text));
  return digester.Finish();
}

}  // namespace lockstep::engine::llvm_probe
