// NVIDIA does not document this format. The layout here is that of fatbinary's output.

#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler_core/binary/decode.h"
#include "compiler_core/binary/formats.h"

namespace lockstep::engine::binary {
namespace {

constexpr std::string_view kMagic = "\x50\xed\x55\xba";
constexpr size_t kShortestHeader = 16;
// The fields of an entry's header. Its identifier and options come after them.
constexpr size_t kEntryFields = 64;
constexpr uint64_t kPtx = 1;
constexpr uint64_t kCubin = 2;
constexpr uint64_t kLz4Flag = 0x2000;
constexpr uint64_t kZstdFlag = 0x8000;

struct EntryHeader {
  explicit EntryHeader(std::string_view bytes)
      : kind(NumberAt(bytes, 0, 2)),
        size(NumberAt(bytes, 4, 4)),
        padded_size(NumberAt(bytes, 8, 8)),
        compressed_size(NumberAt(bytes, 16, 4)),
        architecture(NumberAt(bytes, 28, 4)),
        flags(NumberAt(bytes, 40, 8)),
        decompressed_size(NumberAt(bytes, 56, 8)) {}

  uint64_t kind;
  uint64_t size;
  uint64_t padded_size;
  uint64_t compressed_size;
  uint64_t architecture;
  uint64_t flags;
  uint64_t decompressed_size;
};

std::string NameOf(const EntryHeader& header) {
  if (header.kind == kPtx) return absl::StrCat("compute_", header.architecture, " PTX");
  return absl::StrCat("sm_", header.architecture, header.kind == kCubin ? " cubin" : " LTO IR");
}

std::string ContentOf(const EntryHeader& header, std::string_view payload,
                      DecompressionBudget& budget) {
  const std::string_view packed = payload.substr(0, header.compressed_size);
  std::optional<std::string> unpacked;
  if ((header.flags & kZstdFlag) != 0)
    unpacked = DecompressZstd(packed, header.decompressed_size, budget);
  if ((header.flags & kLz4Flag) != 0) {
    unpacked = DecompressLz4Block(packed, header.decompressed_size, budget);
  }
  std::string content = unpacked ? *std::move(unpacked) : std::string(payload);
  if (header.kind == kPtx) content.erase(content.find_last_not_of('\0') + 1);
  return content;
}

bool AddEntries(std::string_view bytes, DecompressionBudget& budget, Listing& names, Parts& parts) {
  while (!bytes.empty()) {
    const EntryHeader header(bytes);
    if (header.size < kEntryFields || header.size > bytes.size() ||
        header.padded_size > bytes.size() - header.size) {
      return false;
    }
    const std::string name = NameOf(header);
    names.push_back({"entry", name});
    // The identifier has no zero byte after it if it fills the header.
    const std::string strings = std::string(bytes.substr(0, header.size)) + '\0';
    parts.push_back(
        ListedPart(name + " header", "strings", ListStrings(strings.substr(kEntryFields), 2)));
    parts.push_back(DecodedFile(
        name, ContentOf(header, bytes.substr(header.size, header.padded_size), budget)));
    bytes.remove_prefix(header.size + header.padded_size);
  }
  return true;
}

}  // namespace

std::optional<Parts> SplitFatbin(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) return std::nullopt;
  DecompressionBudget budget;
  Listing names;
  Parts parts;
  for (size_t at = 0; at != std::string_view::npos; at = bytes.find(kMagic)) {
    bytes.remove_prefix(at);
    const uint64_t header_size = NumberAt(bytes, 6, 2);
    const uint64_t size = NumberAt(bytes, 8, 8);
    if (header_size < kShortestHeader || header_size > bytes.size() ||
        size > bytes.size() - header_size ||
        !AddEntries(bytes.substr(header_size, size), budget, names, parts)) {
      return std::nullopt;
    }
    bytes.remove_prefix(header_size + size);
  }
  parts.insert(parts.begin(), ListedPart("fatbin", "entries", std::move(names)));
  return parts;
}

}  // namespace lockstep::engine::binary
