#include "compiler_core/binary/part.h"

#include <ctime>
#include <utility>

#include "absl/strings/ascii.h"

namespace lockstep::engine::binary {

Part DecodedFile(std::string name, std::string content) {
  const auto owner = std::make_shared<const std::string>(std::move(content));
  return {.name = std::move(name),
          .bytes = *owner,
          .rank_of_bytes = Rank::kName,
          .is_file = true,
          .owner = owner};
}

Part ListedPart(std::string name, std::string items, Listing listing) {
  return {.name = std::move(name),
          .views = {{Rank::kName, std::move(items), [all = std::move(listing)] { return all; }}}};
}

Listing ListStrings(std::string_view bytes, size_t shortest) {
  Listing strings;
  size_t begin = 0;
  size_t ascii = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const char byte = bytes[at];
    if (absl::ascii_isprint(byte) || byte == '\n' || byte == '\t') {
      ++ascii;
    } else if (absl::ascii_isascii(byte)) {
      // Bytes above 127 may be UTF-8 in a path, but a run that is mostly those is a number.
      if (byte == '\0' && ascii >= shortest && 2 * ascii > at - begin) {
        strings.push_back({"string", std::string(bytes.substr(begin, at - begin))});
      }
      begin = at + 1;
      ascii = 0;
    }
  }
  return strings;
}

std::string TimeText(uint64_t seconds) {
  const auto time = static_cast<std::time_t>(seconds);
  std::tm fields{};
  char text[64];
  if (gmtime_r(&time, &fields) == nullptr) return std::to_string(seconds);
  return {text, std::strftime(text, sizeof text, "%FT%TZ", &fields)};
}

}  // namespace lockstep::engine::binary
