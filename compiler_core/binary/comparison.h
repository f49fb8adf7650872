#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace lockstep::engine::binary {

// How two pieces of content differ.
struct Comparison {
  // Where the first difference is, such as "line 3" or "offset 0x40".
  std::string place;
  // The two sides at that place, as "left | right".
  std::string contrast;
  // The hunks of a unified diff.
  std::string hunks;
};

// Whether `content` is better read as lines than as bytes.
bool IsText(std::string_view content);

// For texts that differ. In PTX and LLVM IR the place names the kernel, function or directive.
// `heading` goes on each hunk.
Comparison CompareText(std::string_view first, std::string_view second,
                       std::string_view heading = "");

// Names an offset, as "table+0x8". Empty if it has no name.
using Locator = std::function<std::string(size_t offset)>;

// For any bytes that differ.
Comparison CompareBytes(std::string_view first, std::string_view second,
                        std::string_view heading = "", const Locator& locate = nullptr);

}  // namespace lockstep::engine::binary
