#include "base/text.h"

#include <unistd.h>

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

struct Decoded {
  char32_t code = 0;
  size_t length = 0;  // Zero if the bytes are not UTF-8.
};

Decoded Decode(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = lead >= 0xf0 ? 4 : (lead >= 0xe0 ? 3 : 2);
  if (lead < 0xc2 || lead > 0xf4 || bytes.size() < length) return {};
  char32_t code = lead & (0xff >> (length + 1));
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    code = code << 6 | (byte & 0x3f);
  }
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return {};
  return {code, length};
}

// C0 and C1 controls, and the marks that reorder text on a screen.
bool IsControl(char32_t code) {
  return (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7f && code < 0xa0) ||
         (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string Escape(std::string_view bytes, bool controls) {
  std::string result;
  result.reserve(bytes.size());
  while (!bytes.empty()) {
    const Decoded decoded = Decode(bytes);
    const std::string_view character = bytes.substr(0, std::max<size_t>(decoded.length, 1));
    if (decoded.length == 0 || (controls && IsControl(decoded.code))) {
      for (const unsigned char byte : character) {
        absl::StrAppend(&result, "\\x", absl::Hex(byte, absl::kZeroPad2));
      }
    } else {
      result += character;
    }
    bytes.remove_prefix(character.size());
  }
  return result;
}

}  // namespace

std::string ValidUtf8(std::string_view bytes) { return Escape(bytes, /*controls=*/false); }

std::string Printable(std::string_view bytes) { return Escape(bytes, /*controls=*/true); }

std::string ShellQuote(std::span<const std::string> command) {
  return absl::StrJoin(command, " ", [](std::string* out, const std::string& word) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("_-+=/.,:@%").find(c) != std::string::npos;
    });
    *out += plain ? word : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  });
}

std::optional<absl::Duration> ParseDuration(std::string_view text) {
  const bool in_days = absl::ConsumeSuffix(&text, "d");
  const bool is_number = text.find_first_not_of("0123456789.") == std::string_view::npos;
  if (in_days && !is_number) return std::nullopt;
  const char* const unit = in_days ? "h" : "s";
  absl::Duration duration;
  if (!absl::ParseDuration(absl::StrCat(text, is_number ? unit : ""), &duration))
    return std::nullopt;
  if (in_days) duration *= 24;
  const bool fits = duration >= absl::Milliseconds(1) && duration <= absl::Hours(24 * 36500);
  return fits || duration == absl::ZeroDuration() ? std::optional(duration) : std::nullopt;
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  const size_t unit = text.empty() ? std::string::npos : std::string_view("KMGT").find(text.back());
  if (unit != std::string::npos) text.remove_suffix(1);
  const size_t shift = unit != std::string::npos ? 10 * (unit + 1) : 0;
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number > (uint64_t{1} << 60 >> shift))
    return std::nullopt;
  return number << shift;
}

std::string SizeText(uint64_t bytes) {
  size_t unit = 0;
  auto size = static_cast<double>(bytes);
  for (; size >= 1024 && unit < 4; ++unit) size /= 1024;
  constexpr const char* kUnits[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  return absl::StrFormat("%.4g %s", size, kUnits[unit]);
}

std::string RandomHex(size_t bytes) {
  std::string random(bytes, '\0');
  CHECK(getentropy(random.data(), bytes) == 0);
  return absl::BytesToHexString(random);
}

std::string TimeText(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

std::string PercentEncoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(kept, c)) {
      encoded += c;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string Counted(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace lockstep
