#include "compiler_core/binary/arrays.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/zip.h"
#include "compiler_core/binary/decode.h"

namespace lockstep::engine::binary {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kLargestArchive = uint64_t{1} << 30;
constexpr uint64_t kNoDistance = std::numeric_limits<uint64_t>::max();

// The format is that of numpy.lib.format: a header in Python's syntax, then the elements.
struct Array {
  std::string Layout() const {
    return absl::StrCat(type, "[", absl::StrJoin(shape, ", "), "]",
                        by_column ? " in Fortran order" : "");
  }

  std::string_view type;
  bool by_column = false;
  std::vector<uint64_t> shape;
  std::string_view data;
};

std::string_view Between(std::string_view text, std::string_view start, std::string_view end) {
  const size_t at = text.find(start);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find(end));
}

std::optional<Array> ReadArray(std::string_view bytes) {
  const size_t width = NumberAt(bytes, kMagic.size(), 1) == 1 ? 2 : 4;
  const size_t start = kMagic.size() + 2 + width;
  const uint64_t length = NumberAt(bytes, start - width, width);
  if (!bytes.starts_with(kMagic) || start + length > bytes.size()) return std::nullopt;
  const std::string_view header = bytes.substr(start, length);
  Array array{.type = absl::StripSuffix(
                  absl::StripPrefix(Between(header, "'descr': ", ", 'fortran_order'"), "'"), "'"),
              .by_column = Between(header, "'fortran_order': ", ",") == "True",
              .data = bytes.substr(start + length)};
  for (const std::string_view extent :
       absl::StrSplit(Between(header, "'shape': (", ")"), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(extent, &array.shape.emplace_back())) return std::nullopt;
  }
  return array;
}

// The numbers of an array. A complex element counts as two.
class Numbers {
 public:
  explicit Numbers(const Array& array) : array_(array) {
    size_t size = 0;
    if (array.type.size() < 3 || !absl::SimpleAtoi(array.type.substr(2), &size)) return;
    kind_ = array.type[1];
    size /= parts();
    const bool known = is_float() ? size > 1 : kind_ == 'i' || kind_ == 'u' || kind_ == 'b';
    if (known && std::has_single_bit(size) && size <= 8) width_ = size;
  }

  bool readable() const { return width_ != 0; }
  bool is_float() const { return kind_ == 'f' || kind_ == 'c'; }
  size_t count() const { return array_.data.size() / width_; }

  uint64_t Bits(size_t index) const {
    const uint64_t bits = NumberAt(array_.data, index * width_, width_);
    return array_.type[0] == '>' ? __builtin_bswap64(bits) >> (64 - 8 * width_) : bits;
  }

  // The number of representable values between two. All NaNs count as one value.
  uint64_t Distance(uint64_t a, uint64_t b) const {
    if (!is_float()) return kNoDistance;
    const double x = Value(a);
    const double y = Value(b);
    if (std::isnan(x) && std::isnan(y)) return 0;
    if (!std::isfinite(x) || !std::isfinite(y)) return kNoDistance;
    const auto [low, high] = std::minmax({a & ~sign(), b & ~sign()});
    return ((a ^ b) & sign()) != 0 ? high + low : high - low;
  }

  std::string Text(uint64_t bits) const {
    if (is_float()) return absl::StrFormat("%.*g", width_ == 8 ? 17 : 9, Value(bits));
    if (kind_ != 'i') return absl::StrCat(bits);
    return absl::StrCat(static_cast<int64_t>((bits ^ sign()) - sign()));
  }

  std::string Place(size_t index) const {
    index /= parts();
    const size_t rank = array_.shape.size();
    std::vector<uint64_t> place(rank);
    for (size_t i = 0; i < rank; ++i) {
      const size_t axis = array_.by_column ? i : rank - 1 - i;
      const uint64_t extent = std::max<uint64_t>(array_.shape[axis], 1);
      place[axis] = index % extent;
      index /= extent;
    }
    return absl::StrCat("[", absl::StrJoin(place, ", "), "]");
  }

 private:
  size_t parts() const { return kind_ == 'c' ? 2 : 1; }
  uint64_t sign() const { return uint64_t{1} << (8 * width_ - 1); }

  double Value(uint64_t bits) const {
    if (width_ == 8) return std::bit_cast<double>(bits);
    if (width_ == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
    const auto exponent = static_cast<int>(bits >> 10 & 31);
    const auto fraction = static_cast<double>(bits & 1023);
    double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return (bits & sign()) != 0 ? -size : size;
  }

  const Array& array_;
  char kind_ = 0;
  size_t width_ = 0;
};

// Returns the worst distance. `line` stays empty if the arrays are the same.
uint64_t CompareArray(std::string_view first, std::string_view second, std::string& line) {
  if (first == second) return 0;
  const std::optional<Array> a = ReadArray(first);
  const std::optional<Array> b = ReadArray(second);
  line = "it differs, and holds no plain numbers";
  if (!a || !b) return kNoDistance;
  if (a->Layout() != b->Layout() || a->data.size() != b->data.size()) {
    line = absl::StrCat("type, shape or size  ", a->Layout(), " | ", b->Layout());
    return kNoDistance;
  }
  const Numbers left(*a);
  const Numbers right(*b);
  if (!left.readable() || a->data.empty()) return kNoDistance;
  size_t differing = 0;
  size_t worst_index = 0;
  uint64_t worst = 0;
  for (size_t i = 0; i < left.count(); ++i) {
    if (left.Bits(i) == right.Bits(i)) continue;
    const uint64_t distance = left.Distance(left.Bits(i), right.Bits(i));
    if (++differing == 1 || distance > worst) std::tie(worst, worst_index) = std::pair(distance, i);
  }
  line.clear();
  if (differing == 0) return 0;
  line = absl::StrCat(differing, " of ", left.count(), " numbers differ, ",
                      worst == kNoDistance ? "as" : absl::StrCat("by up to ", worst, " ULP"),
                      " at ", left.Place(worst_index), "  ", left.Text(left.Bits(worst_index)),
                      " | ", right.Text(right.Bits(worst_index)));
  return worst;
}

// Returns the file's arrays by name. The one array of a .npy file has an empty name.
std::optional<ZipEntries> ArraysOf(std::string_view bytes) {
  if (bytes.starts_with(kMagic)) return ZipEntries{{"", std::string(bytes)}};
  if (!bytes.starts_with("PK")) return std::nullopt;
  absl::StatusOr<ZipEntries> entries = ReadZip(bytes, kLargestArchive);
  if (!entries.ok() || entries->empty() ||
      !std::ranges::all_of(*entries, [](const auto& entry) { return IsArrayName(entry.first); }))
    return std::nullopt;
  return *std::move(entries);
}

}  // namespace

std::optional<ArrayDifference> CompareArrays(std::string_view first, std::string_view second) {
  const std::optional<ZipEntries> left = ArraysOf(first);
  const std::optional<ZipEntries> right = left ? ArraysOf(second) : std::nullopt;
  if (!left || !right) return std::nullopt;
  std::map<std::string_view, int> sides;
  for (const ZipEntries* entries : {&*left, &*right}) {
    for (const auto& [name, content] : *entries) ++sides[name];
  }
  std::multimap<uint64_t, std::string, std::greater<>> worst_first;
  for (const auto& [name, count] : sides) {
    std::string line = "only one side has it";
    const uint64_t distance =
        count == 2 ? CompareArray(left->at(std::string(name)), right->at(std::string(name)), line)
                   : kNoDistance;
    if (!line.empty())
      worst_first.emplace(
          distance, absl::StrCat(absl::StripSuffix(name, ".npy"), name.empty() ? "" : ": ", line));
  }
  ArrayDifference difference;
  if (worst_first.empty()) {
    if (first != second)
      difference.lines = {"the numbers are the same; only the file's headers differ"};
    return difference;
  }
  for (auto& [distance, line] : worst_first) difference.lines.push_back(std::move(line));
  difference.worst_ulp = worst_first.begin()->first;
  if (difference.worst_ulp == kNoDistance) difference.worst_ulp.reset();
  return difference;
}

}  // namespace lockstep::engine::binary
