#include "compiler_core/explain/loop/partings.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "base/edit_script.h"
#include "compiler_core/run/control.h"

namespace lockstep::engine::explain {
namespace {

using Words = std::span<const std::string_view>;
using Lengths = std::array<size_t, 2>;

// Fewer equal accesses between two differences may be equal by chance.
constexpr size_t kLeastInStep = 12;

// Stands for the code that made the access.
uint32_t CodeOf(const loop::Access& access) {
  return access.index == loop::Access::kAllocation ? ~access.pool : access.instruction;
}

// The length of the shortest beginnings that are permutations of each other.
std::optional<Lengths> Permuted(Words first, Words second) {
  uint64_t balance = 0;
  for (size_t i = 0; i + 1 < std::min(first.size(), second.size()); ++i) {
    balance += HashOfName(first[i]) - HashOfName(second[i]);
    if (balance == 0) return Lengths{i + 1, i + 1};
  }
  return std::nullopt;
}

std::optional<Lengths> InStepAgain(Words first, Words second) {
  const std::vector<Edit> edits = FindEdits(first, second);
  for (size_t i = 0; i < edits.size(); ++i) {
    const bool is_last = i + 1 == edits.size();
    const size_t equal = (is_last ? first.size() : edits[i + 1].first_begin) - edits[i].first_end;
    if (equal >= (is_last ? 1 : kLeastInStep))
      return Lengths{edits[i].first_end, edits[i].second_end};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Parting> FindPartings(std::array<std::span<const loop::Access>, 2> logs, size_t most) {
  std::array<std::vector<std::string_view>, 2> words;
  for (int side = 0; side < 2; ++side) {
    for (const loop::Access& access : logs[side])
      words[side].emplace_back(reinterpret_cast<const char*>(&access), sizeof access);
  }
  std::vector<Parting> partings;
  for (Lengths at = {}; partings.size() < most;) {
    const auto [first, second] =
        std::ranges::mismatch(Words(words[0]).subspan(at[0]), Words(words[1]).subspan(at[1]));
    const std::array rest = {Words(first, Words(words[0]).end()),
                             Words(second, Words(words[1]).end())};
    if (rest[0].empty() || rest[1].empty()) break;
    at = {words[0].size() - rest[0].size(), words[1].size() - rest[1].size()};
    std::optional<Lengths> lengths = Permuted(rest[0], rest[1]);
    if (!lengths) lengths = InStepAgain(rest[0], rest[1]);
    // A loop's next objects may be in another order too.
    const bool goes_on = lengths && !partings.empty() && partings.back().ends.back() == at &&
                         CodeOf(logs[0][partings.back().begin[0]]) == CodeOf(logs[0][at[0]]);
    if (!goes_on) {
      partings.push_back({at});
      const Words own = rest[0].first(lengths ? lengths->front() : rest[0].size());
      if (const auto same = std::ranges::find(own, rest[1][0]); same != own.end())
        partings.back().later_round = at[0] + (same - own.begin());
    }
    if (!lengths) break;
    at = {at[0] + lengths->front(), at[1] + lengths->back()};
    partings.back().ends = {at};
    std::set<uint32_t> own;
    for (size_t i = partings.back().begin[0]; i < at[0]; ++i) own.insert(CodeOf(logs[0][i]));
    const auto is_alike = [&] {
      return at[0] < words[0].size() && at[1] < words[1].size() &&
             words[0][at[0]] == words[1][at[1]];
    };
    while (is_alike() && own.contains(CodeOf(logs[0][at[0]]))) at = {at[0] + 1, at[1] + 1};
    if (at != partings.back().ends[0]) partings.back().ends.push_back(at);
  }
  return partings;
}

}  // namespace lockstep::engine::explain
