#include "compiler_core/model/dimension.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep::engine {
namespace {

// `run` is what differs between two runs on one machine, and `host` what also differs between
// machines. The others have to be named.
enum Class : uint8_t { kRun, kHost, kOptIn };

struct Entry {
  std::string_view name;
  Class in_class;
  uint64_t stream;
};

// In the order of Dimension.
constexpr std::array<Entry, kDimensionCount> kEntries = {{
    {"pid", kRun, 0},           {"time", kRun, 1},
    {"elapsed-time", kRun, 13}, {"random", kRun, 2},
    {"memory", kRun, 14},       {"hash-seed", kRun, 3},
    {"threads", kRun, 4},       {"path", kHost, 5},
    {"file-time", kHost, 6},    {"directory-order", kHost, 7},
    {"locale", kHost, 8},       {"environment", kHost, 9},
    {"cpu-count", kHost, 15},   {"cpu-model", kHost, 16},
    {"memory-size", kHost, 17}, {"inode", kHost, 18},
    {"leftovers", kHost, 19},   {"history", kOptIn, 10},
    {"heap", kRun, 11},         {"block-order", kOptIn, 12},
}};

const Entry& EntryOf(Dimension dimension) { return kEntries[static_cast<size_t>(dimension)]; }

absl::StatusOr<Dimensions> Named(std::string_view name) {
  if (name == "none") return Dimensions();
  Dimensions found;
  for (const Dimension dimension : AllDimensions()) {
    const Class own = EntryOf(dimension).in_class;
    if (name == NameOf(dimension) || (name == "all" && own != kOptIn) ||
        (name == "run" && own == kRun) || (name == "host" && own == kHost))
      found.insert(dimension);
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

std::string_view NameOf(Dimension dimension) { return EntryOf(dimension).name; }

uint64_t StreamOf(Dimension dimension) { return EntryOf(dimension).stream; }

std::vector<std::string_view> DimensionWords() {
  std::vector<std::string_view> words = {"run", "host", "all", "none"};
  for (const Entry& entry : kEntries) words.push_back(entry.name);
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

bool DiffersBetweenRuns(Dimension dimension) { return EntryOf(dimension).in_class == kRun; }

}  // namespace lockstep::engine
