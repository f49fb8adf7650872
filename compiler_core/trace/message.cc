#include "compiler_core/trace/message.h"

#include <algorithm>
#include <charconv>

#include "compiler_core/trace/raw_file.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

constexpr std::string_view kSpecial = "\\\t\n";
constexpr std::string_view kEscaped = "\\tn";

std::string Unescaped(std::string_view text) {
  std::string value;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t escape =
        text[at] == '\\' && at + 1 < text.size() ? kEscaped.find(text[at + 1]) : kEscaped.npos;
    value += escape != kEscaped.npos ? kSpecial[escape] : text[at];
    if (escape != kEscaped.npos) ++at;
  }
  return value;
}

// Removes the text up to and including the first `separator`, and returns what came before that.
std::string_view Take(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace

std::string Message::Text(std::string_view name) const {
  const auto field = fields.find(name);
  return field != fields.end() ? field->second : "";
}

int64_t Message::Number(std::string_view name) const {
  const std::string text = Text(name);
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::string EncodeMessage(const Message& message) {
  std::string line = message.type;
  for (const auto& [name, value] : message.fields) {
    line.append("\t").append(name).append("=");
    for (const char each : value) {
      const size_t special = kSpecial.find(each);
      if (special != kSpecial.npos) line += '\\';
      line += special != kSpecial.npos ? kEscaped[special] : each;
    }
  }
  return line + "\n";
}

std::vector<Message> DecodeMessages(std::string_view text) {
  std::vector<Message> messages;
  for (text = text.substr(0, text.rfind('\n') + 1); !text.empty();) {
    std::string_view line = Take(text, '\n');
    Message& message = messages.emplace_back();
    message.type = Take(line, '\t');
    while (!line.empty()) {
      std::string_view field = Take(line, '\t');
      const std::string name(Take(field, '='));
      message.fields[name] = Unescaped(field);
    }
  }
  return messages;
}

void SendReport(const std::string& run_folder, const Message& message) {
  const int file = OpenRaw(run_folder + "/" + wire::kReportFile, O_WRONLY | O_CREAT | O_APPEND);
  if (file < 0) return;
  const std::string line = EncodeMessage(message);
  [[maybe_unused]] const ssize_t count = write(file, line.data(), line.size());
  close(file);
}

}  // namespace lockstep::engine
