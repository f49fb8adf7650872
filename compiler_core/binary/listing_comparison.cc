#include "compiler_core/binary/listing_comparison.h"

#include <algorithm>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler_core/binary/contrast.h"
#include "compiler_core/binary/line_diff.h"

namespace lockstep::engine::binary {
namespace {

const std::string& KeyOf(const Line& line) { return line.key.empty() ? line.text : line.key; }

std::string Join(const Listing& listing) {
  std::string text;
  for (const Line& line : listing) {
    absl::StrAppend(&text, absl::StrReplaceAll(line.text, {{"\n", "\\n"}}), "\n");
  }
  return text;
}

// The lines of `listing` that `other` lacks.
std::vector<const Line*> Unmatched(const Listing& listing, const Listing& other) {
  std::unordered_map<std::string_view, int> available;
  for (const Line& line : other) ++available[KeyOf(line)];
  std::vector<const Line*> unmatched;
  for (const Line& line : listing) {
    if (--available[KeyOf(line)] < 0) unmatched.push_back(&line);
  }
  return unmatched;
}

// How many characters two lines share at their ends.
ptrdiff_t Likeness(const Line& first, const Line& second) {
  const std::string& a = first.text;
  const std::string& b = second.text;
  return (std::ranges::mismatch(a, b).in1 - a.begin()) +
         (std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
}

// Either side may be null, but not both.
Comparison Contrast(const Line* left, const Line* right, decltype(ContrastWords) contrast) {
  if (left == nullptr) return {right->place, ContrastLines("", right->text)};
  if (right == nullptr) return {left->place, ContrastLines(left->text, "")};
  return {left->place, contrast(left->text, right->text)};
}

Comparison FirstDifferingItem(const Listing& first, const Listing& second, std::string_view items) {
  const std::vector<const Line*> removed = Unmatched(first, second);
  const std::vector<const Line*> added = Unmatched(second, first);
  if (removed.empty() && added.empty()) {
    const auto [left, right] = std::ranges::mismatch(first, second, {}, KeyOf, KeyOf);
    return {absl::StrCat("order of ", items), ContrastWords(left->text, right->text)};
  }
  if (removed.empty()) return Contrast(nullptr, added.front(), ContrastWords);
  if (added.empty()) return Contrast(removed.front(), nullptr, ContrastWords);
  // Tables are often in hash order, so a renamed entry need not be at its old position. Pair it
  // with the most similar one.
  const Line* renamed =
      std::ranges::max(added, {}, [&](const Line* line) { return Likeness(*removed[0], *line); });
  return Contrast(removed.front(), renamed, ContrastWords);
}

Comparison FirstDifferingStep(const Listing& first, const Listing& second) {
  const auto [left, right] = std::ranges::mismatch(first, second, {}, KeyOf, KeyOf);
  return Contrast(left == first.end() ? nullptr : &*left, right == second.end() ? nullptr : &*right,
                  ContrastLines);
}

}  // namespace

std::optional<Comparison> CompareListings(const Listing& first, const Listing& second,
                                          std::string_view items, std::string_view heading) {
  if (std::ranges::equal(first, second, {}, KeyOf, KeyOf)) return std::nullopt;
  Comparison result =
      items.empty() ? FirstDifferingStep(first, second) : FirstDifferingItem(first, second, items);
  const std::string left = Join(first);
  const std::string right = Join(second);
  result.hunks = LineDiff(left, right).Hunks(heading);
  return result;
}

}  // namespace lockstep::engine::binary
