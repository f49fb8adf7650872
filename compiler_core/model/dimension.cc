#include "compiler_core/model/dimension.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep::engine {
namespace {

constexpr std::array<std::string_view, kDimensionCount> kNames = {
    "pid",     "time",      "random",          "hash-seed", "threads",
    "path",    "file-time", "directory-order", "locale",    "environment",
    "history", "heap",      "block-order"};

// What differs between two runs on one machine.
constexpr std::array kRunClass = {Dimension::kHeap, Dimension::kHashSeed, Dimension::kProcessId,
                                  Dimension::kTime, Dimension::kRandom,   Dimension::kThreads};

absl::StatusOr<Dimensions> Named(std::string_view name) {
  if (name == "none") return Dimensions();
  Dimensions all = AllDimensions();
  for (const Dimension opt_in : {Dimension::kHistory, Dimension::kBlockOrder}) all.erase(opt_in);
  if (name == "all") return all;
  Dimensions run(kRunClass.begin(), kRunClass.end());
  if (name == "run") return run;
  Dimensions found;
  for (const Dimension dimension : AllDimensions()) {
    if (name == NameOf(dimension) ||
        (name == "host" && all.contains(dimension) && !run.contains(dimension))) {
      found.insert(dimension);
    }
  }
  if (!found.empty()) return found;
  return absl::InvalidArgumentError(absl::StrCat("unknown dimension '", name, "': choose from ",
                                                 absl::StrJoin(DimensionWords(), ", ")));
}

}  // namespace

const Dimensions& AllDimensions() {
  static const Dimensions* const kAll = [] {
    auto* all = new Dimensions;
    for (size_t i = 0; i < kDimensionCount; ++i) all->insert(static_cast<Dimension>(i));
    return all;
  }();
  return *kAll;
}

std::string_view NameOf(Dimension dimension) { return kNames[static_cast<size_t>(dimension)]; }

std::vector<std::string_view> DimensionWords() {
  std::vector<std::string_view> words = {"run", "host", "all", "none"};
  words.insert(words.end(), kNames.begin(), kNames.end());
  return words;
}

absl::StatusOr<Dimensions> ParseDimensions(std::string_view list, const Dimensions& initial) {
  list = absl::StripAsciiWhitespace(list);
  if (list.empty()) return initial;
  Dimensions result = list.starts_with('-') ? initial : Dimensions();
  for (std::string_view word : absl::StrSplit(list, ',')) {
    word = absl::StripAsciiWhitespace(word);
    const bool subtract = absl::ConsumePrefix(&word, "-");
    const absl::StatusOr<Dimensions> named = Named(word);
    if (!named.ok()) return named.status();
    for (const Dimension dimension : *named) {
      if (subtract) {
        result.erase(dimension);
      } else {
        result.insert(dimension);
      }
    }
  }
  return result;
}

bool DiffersBetweenRuns(Dimension dimension) {
  return std::ranges::count(kRunClass, dimension) != 0;
}

}  // namespace lockstep::engine
