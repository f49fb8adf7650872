#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::server {

// One zstd frame, with its size and a checksum.
std::string Compress(std::string_view content);

// Nothing if the frame is damaged, or holds more than `limit` bytes.
std::optional<std::string> Decompress(std::string_view frame, size_t limit);

}  // namespace lockstep::server
