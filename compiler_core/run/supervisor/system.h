#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::supervisor {

// Writes a line of the report: see plan.h.
void Report(std::string_view word, std::string_view text = "");

// Reports "cannot ACTION: errno" and exits.
[[noreturn]] void Fail(const std::string& action);

// Empty if the file cannot be read.
std::string ReadWhole(const std::string& path);

// The entries of a folder whose names are positive numbers.
std::vector<int> NumberedEntries(const std::string& folder);

// Writes to a file that exists, such as one in /proc.
bool WriteExisting(const char* path, std::string_view text);

}  // namespace lockstep::engine::supervisor
