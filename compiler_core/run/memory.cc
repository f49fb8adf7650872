#include "compiler_core/run/memory.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace lockstep::engine {
namespace {

constexpr uint64_t kUnlimited = uint64_t{1} << 60;

// Returns the number after `label` at the start of a line, in a file such as /proc/meminfo.
uint64_t NumberIn(const std::string& path, std::string_view label, uint64_t otherwise) {
  const std::string text = "\n" + ReadFile(path).value_or("");
  const size_t at = text.find(absl::StrCat("\n", label));
  if (at == std::string::npos) return otherwise;
  const std::vector<std::string_view> words =
      absl::StrSplit(std::string_view(text).substr(at + 1 + label.size(), 40),
                     absl::ByAnyChar(" \n"), absl::SkipEmpty());
  uint64_t number = 0;
  return !words.empty() && absl::SimpleAtoi(words[0], &number) ? number : otherwise;
}

// A control group that has a memory limit.
struct LimitedGroup {
  uint64_t limit;
  std::string usage_file;
  std::string statistics_file;
  // The labels of the statistics that count the page cache. The kernel can reclaim that memory, so
  // it counts as free.
  std::vector<std::string_view> cache_labels;
};

// Includes the ancestors of this process's group, since Slurm sets its limit on one of those.
std::vector<LimitedGroup> FindLimitedGroups() {
  std::vector<LimitedGroup> groups;
  const std::string table = ReadFile("/proc/self/cgroup").value_or("");
  for (const std::string_view line : absl::StrSplit(table, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const bool is_old = !fields[1].empty();
    const std::string top = is_old ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    for (std::string folder = absl::StrCat(top, fields[2]); folder.size() >= top.size();
         folder.resize(folder.rfind('/'))) {
      const uint64_t limit =
          NumberIn(folder + (is_old ? "/memory.limit_in_bytes" : "/memory.max"), "", kUnlimited);
      if (limit >= kUnlimited) continue;
      groups.push_back({limit, folder + (is_old ? "/memory.usage_in_bytes" : "/memory.current"),
                        folder + "/memory.stat"});
      groups.back().cache_labels = {is_old ? "total_active_file " : "active_file ",
                                    is_old ? "total_inactive_file " : "inactive_file "};
    }
  }
  return groups;
}

uint64_t FreeBytes() {
  static const auto* const kGroups = new std::vector(FindLimitedGroups());
  uint64_t free = NumberIn("/proc/meminfo", "MemAvailable:", kUnlimited >> 10) << 10;
  for (const LimitedGroup& group : *kGroups) {
    uint64_t used = NumberIn(group.usage_file, "", 0);
    for (const std::string_view label : group.cache_labels)
      used -= std::min(used, NumberIn(group.statistics_file, label, 0));
    free = std::min(free, group.limit - std::min(group.limit, used));
  }
  return free;
}

}  // namespace

void MemoryGuard::Learn(uint64_t peak_bytes) {
  for (uint64_t known = largest_run_;
       peak_bytes > known && !largest_run_.compare_exchange_weak(known, peak_bytes);) {
  }
}

void MemoryGuard::Plan() {
  free_before_ = FreeBytes();
  if (largest_run_ != 0)
    width_ = static_cast<int>(std::clamp<uint64_t>(free_before_ / largest_run_, 1, width_));
}

void MemoryGuard::Watch(int running) {
  if (running > 1 && width_ >= running && FreeBytes() < free_before_ / 10) width_ = running / 2;
}

}  // namespace lockstep::engine
