#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace lockstep {

// `bytes` with everything that is not UTF-8 written as \xNN. Safe for a protobuf string.
std::string ValidUtf8(std::string_view bytes);

// As ValidUtf8, with control characters but tab and newline escaped too. Safe for a terminal.
std::string Printable(std::string_view bytes);

// A command as one would type it into a POSIX shell.
std::string ShellQuote(std::span<const std::string> command);

// "1 run", "4 runs".
std::string Counted(size_t count, std::string_view noun);

}  // namespace lockstep
