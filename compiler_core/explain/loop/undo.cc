#include "compiler_core/explain/loop/undo.h"

#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "compiler_core/run/loop_search.h"

namespace lockstep::engine::explain {
namespace {

template <typename Record>
bool Take(std::string_view& bytes, Record& record) {
  if (bytes.size() < sizeof record) return false;
  memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return true;
}

// Points into the content of a state file.
struct Memory {
  bool Read(std::string_view bytes) {
    if (!Take(bytes, state)) return false;
    for (loop::Region region{}; Take(bytes, region); bytes.remove_prefix(region.size)) {
      if (region.size > bytes.size()) return false;
      if (stack == 0 && region.address >= loop::kRegistersEnd) stack = region.address;
      regions[region.address] = bytes.substr(0, region.size);
    }
    return bytes.empty();
  }

  // Empty for an address that was not saved.
  std::string_view From(uint64_t address) const {
    auto region = regions.upper_bound(address);
    if (region == regions.begin()) return {};
    const auto& [start, bytes] = *--region;
    return bytes.substr(std::min(address - start, bytes.size()));
  }

  std::optional<uint64_t> WordAt(uint64_t address) const {
    std::string_view bytes = From(address);
    uint64_t word = 0;
    return Take(bytes, word) ? std::optional(word) : std::nullopt;
  }

  loop::State state = {};
  // The address of the stack's region.
  uint64_t stack = 0;
  std::map<uint64_t, std::string_view> regions;
};

class Comparer {
 public:
  Comparer(const std::array<Memory, 2>& before, const std::array<Memory, 2>& after,
           std::array<uint64_t, 2> pivots, uint64_t pivot_size)
      : before_(before), after_(after), pivots_(pivots), pivot_size_(pivot_size) {}

  void AddChanges() {
    for (const auto& [start, bytes] : after_[0].regions) {
      const bool are_registers = start < loop::kRegistersEnd;
      if (!are_registers && before_[0].From(start) == bytes &&
          before_[1].From(Translated(start)) == after_[1].From(Translated(start)))
        continue;
      if (!are_registers && start != after_[0].stack && HashesPivot(start, bytes.size())) continue;
      for (uint64_t address = start; address < start + bytes.size(); address += kWord) {
        const uint64_t twin = Translated(address);
        const bool has_changed = are_registers ||
                                 before_[0].WordAt(address) != after_[0].WordAt(address) ||
                                 before_[1].WordAt(twin) != after_[1].WordAt(twin);
        if (has_changed) Add(address, /*follow=*/are_registers || IsOnStack(address));
      }
    }
  }

  // A container may be a block of its own, a chain of nodes, or a part of a frame.
  void AddContainers() {
    constexpr uint64_t kInlineSize = 256;
    while (!leads_.empty()) {
      const uint64_t lead = leads_.back();
      leads_.pop_back();
      if (lead < loop::kRegistersEnd || after_[0].From(lead).empty()) continue;
      const auto& [start, bytes] = *std::prev(after_[0].regions.upper_bound(lead));
      const uint64_t reach = IsOnStack(lead) ? kInlineSize : bytes.size();
      const uint64_t end = std::min(start + bytes.size(), lead + reach);
      for (uint64_t at = std::max(start, lead / kWord * kWord - reach); at < end; at += kWord)
        Add(at, /*follow=*/true);
    }
  }

  std::string Words() const {
    std::string bytes;
    for (const auto& [address, value] : words_) {
      const loop::Word word{address, value};
      bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    return bytes;
  }

 private:
  static constexpr uint64_t kWord = sizeof(uint64_t);

  uint64_t Translated(uint64_t word) const {
    return word - pivots_[0] <= pivot_size_ ? word - pivots_[0] + pivots_[1] : word;
  }

  bool IsOnStack(uint64_t address) const {
    return address - after_[0].stack < after_[0].From(after_[0].stack).size();
  }

  // Whether both runs have the pivot in this block, each where the other has an empty bucket. The
  // second run would not find the pivot in the first run's table, so it keeps its own.
  bool HashesPivot(uint64_t start, uint64_t size) const {
    std::array<bool, 2> has_own_bucket = {};
    for (uint64_t address = start; address < start + size; address += kWord) {
      const std::array words = {after_[0].WordAt(address).value_or(0),
                                after_[1].WordAt(Translated(address)).value_or(0)};
      for (int side = 0; side < 2; ++side) {
        const auto other = static_cast<int64_t>(words[1 - side]);
        has_own_bucket[side] |= words[side] - pivots_[side] < pivot_size_ && other <= 0;
      }
    }
    return has_own_bucket[0] && has_own_bucket[1];
  }

  void Add(uint64_t address, bool follow) {
    const uint64_t own = after_[0].WordAt(address).value_or(0);
    if (own == after_[0].state.canary || after_[1].WordAt(Translated(address)) == Translated(own))
      return;
    if (words_.emplace(Translated(address), Translated(own)).second && follow)
      leads_.push_back(own);
  }

  const std::array<Memory, 2>& before_;
  const std::array<Memory, 2>& after_;
  const std::array<uint64_t, 2> pivots_;
  const uint64_t pivot_size_;
  std::map<uint64_t, uint64_t> words_;
  std::vector<uint64_t> leads_;
};

}  // namespace

std::optional<Undo> UndoOf(const std::array<StatesAroundLoop, 2>& runs, uint64_t pivot_size) {
  std::array<Memory, 2> before;
  std::array<Memory, 2> after;
  Undo undo;
  for (int side = 0; side < 2; ++side) {
    if (!before[side].Read(runs[side].before) || !after[side].Read(runs[side].after))
      return std::nullopt;
    undo.has_written |= before[side].state.written != after[side].state.written;
  }
  Comparer comparer(before, after, {runs[0].pivot_address, runs[1].pivot_address}, pivot_size);
  comparer.AddChanges();
  undo.words = comparer.Words();
  comparer.AddContainers();
  undo.words_with_container = comparer.Words();
  return undo;
}

}  // namespace lockstep::engine::explain
