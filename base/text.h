#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace lockstep {

// `bytes` with everything that is not UTF-8 written as \xNN. Safe for a protobuf string.
std::string ValidUtf8(std::string_view bytes);

// As ValidUtf8, with control characters but tab and newline escaped too. Safe for a terminal.
std::string Printable(std::string_view bytes);

// A command as one would type it into a POSIX shell.
std::string ShellQuote(std::span<const std::string> command);

// Parses a duration such as "90" (seconds), "1h30m" or "30d". It must be zero, or from a
// millisecond to 100 years.
std::optional<absl::Duration> ParseDuration(std::string_view text);

// Parses a size such as "512M" or "16G", in powers of 1,024.
std::optional<uint64_t> ParseSize(std::string_view text);
std::string SizeText(uint64_t bytes);

// That many bytes from the kernel's generator, in hex.
std::string RandomHex(size_t bytes);

// RFC 3339, in UTC and to the second.
std::string TimeText(absl::Time time);

// Percent-encodes text for a URL. Letters, digits, "-._~" and the characters in `kept` stay as they
// are.
std::string PercentEncoded(std::string_view text, std::string_view kept = "");

// "1 run", "4 runs".
std::string Counted(size_t count, std::string_view noun);

}  // namespace lockstep
