#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler_core/binary/comparison.h"
#include "compiler_core/binary/contrast.h"
#include "compiler_core/binary/line_diff.h"

namespace lockstep::engine::binary {
namespace {

constexpr size_t kRowLength = 16;
constexpr size_t kMostRows = 128;
constexpr size_t kShownBytes = 8;
constexpr size_t kShortestString = 5;
constexpr size_t kNearby = 64;

std::string_view Slice(std::string_view bytes, size_t offset, size_t length) {
  return bytes.substr(std::min(offset, bytes.size()), length);
}

std::string Hex(std::string_view bytes) {
  std::string out;
  for (const unsigned char byte : bytes) {
    absl::StrAppend(&out, out.empty() ? "" : " ", absl::Hex(byte, absl::kZeroPad2));
  }
  return out;
}

void AppendRow(std::string_view bytes, size_t offset, std::string& out) {
  std::string row(Slice(bytes, offset, kRowLength));
  if (row.empty()) return;
  absl::StrAppendFormat(&out, "%08x  %-47s  ", offset, Hex(row));
  std::ranges::replace_if(row, [](char c) { return !absl::ascii_isprint(c); }, '.');
  absl::StrAppend(&out, row, "\n");
}

// The printable characters on both sides of `offset`.
std::string_view StringAt(std::string_view bytes, size_t offset) {
  size_t begin = offset;
  size_t end = offset;
  while (begin > 0 && absl::ascii_isprint(bytes[begin - 1])) --begin;
  while (end < bytes.size() && absl::ascii_isprint(bytes[end])) ++end;
  return bytes.substr(begin, end - begin);
}

// The closest string that ends shortly before `offset`, such as the name of the field there.
std::string_view StringBefore(std::string_view bytes, size_t offset) {
  const std::string_view window =
      bytes.substr(offset - std::min(offset, kNearby), std::min(offset, kNearby));
  for (size_t at = window.size(); at > 0; --at) {
    const std::string_view found = StringAt(window, at);
    if (found.size() >= kShortestString) return found;
  }
  return "";
}

std::string DifferingRows(std::string_view first, std::string_view second, size_t offset,
                          std::string_view heading) {
  std::string left;
  std::string right;
  const size_t size = std::max(first.size(), second.size());
  size_t rows = 0;
  for (offset -= offset % kRowLength; offset < size; offset += kRowLength) {
    if (Slice(first, offset, kRowLength) == Slice(second, offset, kRowLength)) continue;
    if (++rows > kMostRows) break;
    AppendRow(first, offset, left);
    AppendRow(second, offset, right);
  }
  std::string hunks = LineDiff(left, right).Hunks(heading);
  if (rows > kMostRows) absl::StrAppendFormat(&hunks, "\\ More differs from offset %#x\n", offset);
  return hunks;
}

}  // namespace

Comparison CompareBytes(std::string_view first, std::string_view second, std::string_view heading,
                        const Locator& locate) {
  const size_t offset = std::ranges::mismatch(first, second).in1 - first.begin();
  Comparison result;
  result.hunks = DifferingRows(first, second, offset, heading);
  if (locate) result.place = locate(offset);
  if (result.place.empty()) result.place = absl::StrFormat("offset 0x%x", offset);
  if (first.size() != second.size()) {
    absl::StrAppend(&result.place, " of ", first.size(), " and ", second.size(), " bytes");
  }

  const std::string_view left = StringAt(first, offset);
  const std::string_view right = StringAt(second, offset);
  if (std::min(left.size(), right.size()) >= kShortestString && left != right) {
    result.contrast = ContrastLines(left, right);
    return result;
  }
  if (const std::string_view near = StringBefore(first, offset); !near.empty()) {
    absl::StrAppend(&result.place, ", after \"", near, "\"");
  }
  const auto shown = [offset](std::string_view bytes) {
    return offset == bytes.size() ? "(end)" : Hex(bytes.substr(offset, kShownBytes));
  };
  result.contrast = absl::StrCat(shown(first), " | ", shown(second));
  return result;
}

}  // namespace lockstep::engine::binary
