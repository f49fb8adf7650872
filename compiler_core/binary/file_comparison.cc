#include "compiler_core/binary/file_comparison.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "compiler_core/binary/contrast.h"
#include "compiler_core/binary/formats.h"
#include "compiler_core/binary/line_diff.h"
#include "compiler_core/binary/listing_comparison.h"

namespace lockstep::engine::binary {
namespace {

constexpr int kDeepestNesting = 8;
// One added byte can change every function of a large program. After this many lines have been
// listed, parts that kept their size are ranked as derived differences without being read. After
// twice as many, all parts are.
constexpr size_t kLineBudget = 1'500'000;
constexpr size_t kMostCauses = 3;
constexpr size_t kOthersLimit = 80;

using PartPair = std::pair<const Part*, const Part*>;

// Pairs parts by name, and parts with a repeated name in order. If both files have equally many
// parts, those left over are taken to be renamed and are paired in order.
std::vector<PartPair> PairParts(const Parts& first, const Parts& second) {
  std::multimap<std::pair<std::string_view, std::string_view>, const Part*> unpaired;
  for (const Part& part : second) unpaired.insert({{part.name, part.detail}, &part});
  std::vector<PartPair> pairs;
  for (const Part& part : first) {
    const std::pair<std::string_view, std::string_view> key(part.name, part.detail);
    const auto match = unpaired.lower_bound(key);
    const bool found = match != unpaired.end() && match->first == key;
    pairs.emplace_back(&part, found ? match->second : nullptr);
    if (found) unpaired.erase(match);
  }
  if (first.size() == second.size()) {
    std::set<const Part*> renamed;
    for (const auto& [key, part] : unpaired) renamed.insert(part);
    auto next = renamed.begin();
    for (PartPair& pair : pairs) {
      if (pair.second == nullptr) pair.second = *next++;
    }
  }
  std::erase_if(pairs, [](const PartPair& pair) {
    return pair.second == nullptr || pair.first->views.size() != pair.second->views.size();
  });
  return pairs;
}

std::string Joined(std::string_view first, std::string_view separator, std::string_view second) {
  return absl::StrCat(first, first.empty() || second.empty() ? "" : separator, second);
}

class FileComparer {
 public:
  std::vector<Note> Compare(std::string_view first, std::string_view second,
                            const std::string& area, int depth) {
    if (IsText(first) && IsText(second)) {
      return {{Rank::kCode, area, CompareText(first, second, area)}};
    }
    std::vector<Note> notes;
    for (const auto split :
         {SplitElf, SplitArchive, SplitBitcode, SplitFatbin, SplitOffloadBundle, SplitPackage}) {
      const std::optional<Parts> left = depth < kDeepestNesting ? split(first) : std::nullopt;
      const std::optional<Parts> right = left ? split(second) : std::nullopt;
      if (!left || !right) continue;
      for (const auto& [a, b] : PairParts(*left, *right)) {
        CompareParts(*a, *b, Joined(area, ": ", a->name), depth, notes);
      }
    }
    if (notes.empty()) return {{Rank::kData, area, CompareBytes(first, second, area)}};

    const auto is_redundant = [](const Note& note) { return note.rank == Rank::kRedundant; };
    if (std::ranges::all_of(notes, is_redundant)) {
      notes.resize(1);
      notes.front().rank = Rank::kData;
    }
    std::erase_if(notes, is_redundant);
    return notes;
  }

 private:
  void CompareParts(const Part& first, const Part& second, const std::string& area, int depth,
                    std::vector<Note>& notes) {
    const bool same_bytes = first.bytes == second.bytes;
    if (same_bytes && !first.bytes.empty()) return;
    if (first.is_file) {
      if (same_bytes) return;
      for (Note& note : Compare(first.bytes, second.bytes, area, depth + 1)) {
        note.rank = std::max(note.rank, first.rank_of_bytes);
        notes.push_back(std::move(note));
      }
      return;
    }

    const std::string heading = Joined(area, " ", first.detail);
    const size_t budget = first.bytes.size() == second.bytes.size() ? kLineBudget : 2 * kLineBudget;
    const bool skim = lines_listed_ > budget && !same_bytes;
    if (skim && !notes.empty() && notes.back().area == area) return;
    for (size_t i = 0; i < first.views.size() && !skim; ++i) {
      const View& view = first.views[i];
      const Listing left = view.list();
      const Listing right = second.views[i].list();
      lines_listed_ += left.size() + right.size();
      if (std::optional<Comparison> found = CompareListings(left, right, view.items, heading)) {
        Add({view.rank, area, *std::move(found)}, notes);
        return;
      }
    }
    if (same_bytes) return;
    Add({skim ? std::max(first.rank_of_bytes, Rank::kDerived) : first.rank_of_bytes, area,
         CompareBytes(first.bytes, second.bytes, heading, first.locate)},
        notes);
  }

  // Drops hunks that would come after the end of the diff.
  void Add(Note note, std::vector<Note>& notes) {
    size_t& size = size_of_hunks_[note.rank];
    if (size > kDiffLimit && note.rank != Rank::kRedundant) note.comparison.hunks = std::string();
    size += note.comparison.hunks.size();
    notes.push_back(std::move(note));
  }

  size_t lines_listed_ = 0;
  std::map<Rank, size_t> size_of_hunks_;
};

}  // namespace

std::vector<Note> CompareFiles(std::string_view first, std::string_view second) {
  std::vector<Note> notes = FileComparer().Compare(first, second, "", 0);
  std::ranges::stable_sort(notes, {}, &Note::rank);
  return notes;
}

std::vector<std::string> ListAreas(const std::vector<Note>& notes) {
  constexpr size_t kMostAreas = 1000;
  const Rank worst_cause = std::max(notes.front().rank, Rank::kData);
  std::vector<std::string> lines;
  std::set<std::string_view> areas;
  for (const auto& [rank, area, comparison] : notes) {
    if (rank <= worst_cause && areas.insert(area).second && lines.size() < kMostAreas)
      lines.push_back(
          Printable(absl::StrCat(Joined(area, " ", comparison.place), "  ", comparison.contrast)));
  }
  for (std::string& line : lines) std::ranges::replace(line, '\n', ' ');
  return lines;
}

std::vector<std::string> Summarize(const std::vector<Note>& notes) {
  const Rank worst_cause = std::max(notes.front().rank, Rank::kData);
  std::vector<std::string> summary;
  std::set<std::string_view> areas;
  std::set<std::string_view> contrasts;
  std::string others;
  size_t unnamed = 0;
  for (const auto& [rank, area, comparison] : notes) {
    if (!areas.insert(area).second) continue;
    if (rank <= worst_cause && summary.size() < kMostCauses &&
        contrasts.insert(comparison.contrast).second) {
      summary.push_back(SummaryLine(Joined(area, " ", comparison.place), comparison.contrast));
    } else if (unnamed == 0 && (others.empty() || others.size() + area.size() < kOthersLimit)) {
      others = Joined(others, ", ", area);
    } else {
      ++unnamed;
    }
  }
  if (unnamed > 0) absl::StrAppend(&others, " and ", unnamed, " more");
  if (!others.empty()) summary.push_back(SummaryLine("also", others));
  return summary;
}

}  // namespace lockstep::engine::binary
