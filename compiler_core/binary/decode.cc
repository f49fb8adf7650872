#include "compiler_core/binary/decode.h"

#include <zstd.h>

namespace lockstep::engine::binary {
namespace {

constexpr uint64_t kLargestPiece = uint64_t{1} << 30;
constexpr uint64_t kLargestTotal = uint64_t{4} << 30;

// An LZ4 length of 15 goes on in the following bytes, up to one that is not 255.
size_t TakeLength(size_t length, std::string_view& bytes) {
  for (bool more = length == 15; more && !bytes.empty(); bytes.remove_prefix(1)) {
    const uint64_t byte = NumberAt(bytes, 0, 1);
    length += byte;
    more = byte == 255;
  }
  return length;
}

}  // namespace

uint64_t NumberAt(std::string_view bytes, size_t offset, size_t width) {
  uint64_t number = 0;
  for (size_t i = 0; i < width && offset + i < bytes.size(); ++i) {
    number |= uint64_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  }
  return number;
}

bool DecompressionRoom::Take(uint64_t size) {
  if (size > kLargestPiece || taken_ + size > kLargestTotal) return false;
  taken_ += size;
  return true;
}

std::optional<std::string> DecompressZstd(std::string_view bytes, uint64_t size,
                                          DecompressionRoom& room) {
  if (!room.Take(size)) return std::nullopt;
  const size_t frame = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  if (ZSTD_isError(frame) != 0) return std::nullopt;
  std::string out(size, '\0');
  if (ZSTD_decompress(out.data(), size, bytes.data(), frame) != size) return std::nullopt;
  return out;
}

// A block is a series of: a byte with two lengths, literals, and the distance back to a match.
std::optional<std::string> DecompressLz4Block(std::string_view bytes, uint64_t size,
                                              DecompressionRoom& room) {
  constexpr size_t kShortestMatch = 4;
  if (!room.Take(size)) return std::nullopt;
  std::string out;
  while (!bytes.empty()) {
    const uint64_t lengths = NumberAt(bytes, 0, 1);
    bytes.remove_prefix(1);
    const size_t literals = TakeLength(lengths >> 4, bytes);
    if (literals > bytes.size()) return std::nullopt;
    out += bytes.substr(0, literals);
    bytes.remove_prefix(literals);
    if (bytes.size() < 2) break;

    const uint64_t distance = NumberAt(bytes, 0, 2);
    bytes.remove_prefix(2);
    const size_t match = TakeLength(lengths & 15, bytes) + kShortestMatch;
    if (distance == 0 || distance > out.size() || out.size() + match > size) return std::nullopt;
    // A match may overlap its own output.
    for (size_t i = 0; i < match; ++i) out += out[out.size() - distance];
  }
  if (out.size() != size) return std::nullopt;
  return out;
}

}  // namespace lockstep::engine::binary
