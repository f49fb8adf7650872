#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler_core/binary/comparison.h"

namespace lockstep::engine::binary {

// How likely a difference is to be the cause of the others, likeliest first.
enum class Rank : uint8_t {
  kName,       // Symbols, strings, times.
  kCode,       // Instructions.
  kData,       // Constants.
  kReference,  // Relocations and addresses: a cause only if nothing above differs.
  kDerived,    // Computed from the rest, as build ids and unwind tables are.
  kRedundant,  // Repeats another part. Reported only if nothing else in its file differs.
};

struct Line {
  std::string place;  // For the summary: "FILE symbol", "main+0x12".
  std::string text;
  std::string key;  // What is compared, if that is less than the text.
};
using Listing = std::vector<Line>;

// One way to read a part.
struct View {
  Rank rank = Rank::kName;
  // If each line is an independent item, the plural noun for them, such as "symbols". Empty for a
  // sequence such as code.
  std::string items;
  std::function<Listing()> list;
};

// A piece of a file. It is compared with the piece of the same name and detail in the other file,
// by the first view that shows a difference, else by its bytes.
struct Part {
  std::string name;
  std::string detail;
  // Parts whose bytes are equal are not read further, unless they have none.
  std::string_view bytes;
  std::vector<View> views;
  Rank rank_of_bytes = Rank::kData;
  bool is_file = false;  // The bytes have a format of their own.
  Locator locate;
  // Keeps `bytes` alive if they were decoded, and do not point into the file itself.
  std::shared_ptr<const void> owner;
};
using Parts = std::vector<Part>;

// A part that is a file, decoded or decompressed into `content`.
Part DecodedFile(std::string name, std::string content);

// A part that is nothing but a listing.
Part ListedPart(std::string name, std::string items, Listing listing);

// The strings of at least `shortest` characters that end in a zero byte.
Listing ListStrings(std::string_view bytes, size_t shortest);

// Seconds since 1970 as "2024-05-01T12:00:00Z".
std::string TimeText(uint64_t seconds);

}  // namespace lockstep::engine::binary
