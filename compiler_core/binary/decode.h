#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

// The little-endian number of `width` bytes at `offset`. Bytes past the end count as zero.
uint64_t NumberAt(std::string_view bytes, size_t offset, size_t width);

// Each returns exactly `size` bytes or nothing.
std::optional<std::string> DecompressZstd(std::string_view bytes, uint64_t size);
std::optional<std::string> DecompressLz4Block(std::string_view bytes, uint64_t size);

}  // namespace lockstep
