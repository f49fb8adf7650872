#include "base/edit_script.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <unordered_map>
#include <utility>

namespace lockstep {
namespace {

// Myers' search keeps a table whose size is quadratic in the number of edits.
constexpr int64_t kMostEdits = 1000;
constexpr int64_t kStepBudget = 50'000'000;

class EditFinder {
 public:
  EditFinder(std::span<const std::string_view> first, std::span<const std::string_view> second) {
    std::unordered_map<std::string_view, size_t> ids;
    ids.reserve(first.size());
    const auto id = [&](std::string_view line) {
      return ids.try_emplace(line, ids.size()).first->second;
    };
    std::ranges::transform(first, std::back_inserter(first_), id);
    std::ranges::transform(second, std::back_inserter(second_), id);
    distinct_lines_ = ids.size();
  }

  std::vector<Edit> Find() && {
    if (Search(Trim({0, first_.size(), 0, second_.size()}))) return std::move(edits_);
    Edit gap;
    for (const auto& [x, y] : Anchors()) {
      gap.first_end = x;
      gap.second_end = y;
      if (const Edit rest = Trim(gap); !Search(rest)) Add(rest);
      gap = {x + 1, 0, y + 1, 0};
    }
    return std::move(edits_);
  }

 private:
  Edit Trim(Edit range) const {
    const auto open = [&] {
      return range.first_begin < range.first_end && range.second_begin < range.second_end;
    };
    while (open() && first_[range.first_begin] == second_[range.second_begin]) {
      ++range.first_begin;
      ++range.second_begin;
    }
    while (open() && first_[range.first_end - 1] == second_[range.second_end - 1]) {
      --range.first_end;
      --range.second_end;
    }
    return range;
  }

  void Add(const Edit& edit) {
    if (edit.first_begin == edit.first_end && edit.second_begin == edit.second_end) return;
    if (!edits_.empty() && edits_.back().first_end == edit.first_begin &&
        edits_.back().second_end == edit.second_begin) {
      edits_.back().first_end = edit.first_end;
      edits_.back().second_end = edit.second_end;
    } else {
      edits_.push_back(edit);
    }
  }

  // Myers' greedy search. Adds the shortest script for `range`, or gives up and adds nothing.
  bool Search(const Edit& range) {
    const auto n = static_cast<int64_t>(range.first_end - range.first_begin);
    const auto m = static_cast<int64_t>(range.second_end - range.second_begin);
    if (n == 0 || m == 0) {
      Add(range);
      return true;
    }
    // reach[d][i] is the furthest x after d edits, of which i are deletions.
    std::vector<std::vector<int64_t>> reach;
    for (int64_t d = 0; d <= kMostEdits && steps_ < kStepBudget; ++d) {
      reach.emplace_back(d + 1);
      for (int64_t i = 0; i <= d; ++i, ++steps_) {
        int64_t x = 0;
        if (d > 0) x = Inserts(reach[d - 1], i) ? reach[d - 1][i] : reach[d - 1][i - 1] + 1;
        int64_t y = x - (2 * i - d);
        for (; x < n && y < m; ++x, ++y, ++steps_) {
          if (first_[range.first_begin + x] != second_[range.second_begin + y]) break;
        }
        reach[d][i] = x;
        if (x == n && y == m) {
          AddPath(range, reach, i);
          return true;
        }
      }
    }
    return false;
  }

  // Whether the best path to entry `i` of the row after `previous` ends in an insertion.
  static bool Inserts(const std::vector<int64_t>& previous, int64_t i) {
    return i == 0 || (i < std::ssize(previous) && previous[i - 1] < previous[i]);
  }

  void AddPath(const Edit& range, const std::vector<std::vector<int64_t>>& reach, int64_t i) {
    std::vector<Edit> backwards;
    for (int64_t d = std::ssize(reach) - 2; d >= 0; --d) {
      const bool inserts = Inserts(reach[d], i);
      if (!inserts) --i;
      const size_t x = range.first_begin + reach[d][i];
      const size_t y = range.second_begin + reach[d][i] - (2 * i - d);
      backwards.push_back(inserts ? Edit{x, x, y, y + 1} : Edit{x, x + 1, y, y});
    }
    std::for_each(backwards.rbegin(), backwards.rend(), [this](const Edit& edit) { Add(edit); });
  }

  // Returns the positions of the longest common subsequence of the lines that occur once on each
  // side, followed by the two texts' ends.
  std::vector<std::pair<size_t, size_t>> Anchors() const {
    struct Occurrences {
      size_t in_first = 0;
      size_t in_second = 0;
      size_t y = 0;
    };
    std::vector<Occurrences> lines(distinct_lines_);
    for (const size_t id : first_) ++lines[id].in_first;
    for (size_t y = 0; y < second_.size(); ++y) {
      ++lines[second_[y]].in_second;
      lines[second_[y]].y = y;
    }
    const auto y_of = [&](size_t x) { return lines[first_[x]].y; };
    constexpr size_t kNone = SIZE_MAX;
    std::vector<size_t> tails;  // The x that ends the best run of each length.
    std::vector<size_t> before(first_.size(), kNone);
    for (size_t x = 0; x < first_.size(); ++x) {
      if (lines[first_[x]].in_first != 1 || lines[first_[x]].in_second != 1) continue;
      const size_t length = std::ranges::lower_bound(tails, y_of(x), {}, y_of) - tails.begin();
      if (length > 0) before[x] = tails[length - 1];
      if (length == tails.size()) tails.emplace_back();
      tails[length] = x;
    }
    std::vector<std::pair<size_t, size_t>> anchors = {{first_.size(), second_.size()}};
    for (size_t x = tails.empty() ? kNone : tails.back(); x != kNone; x = before[x]) {
      anchors.emplace_back(x, y_of(x));
    }
    std::ranges::reverse(anchors);
    return anchors;
  }

  std::vector<size_t> first_;
  std::vector<size_t> second_;
  size_t distinct_lines_ = 0;
  int64_t steps_ = 0;
  std::vector<Edit> edits_;
};

}  // namespace

std::vector<Edit> FindEdits(std::span<const std::string_view> first,
                            std::span<const std::string_view> second) {
  return EditFinder(first, second).Find();
}

}  // namespace lockstep
