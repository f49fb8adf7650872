#include "compiler_core/explain/marks.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"

namespace lockstep {
namespace {

using Marks = absl::flat_hash_set<uint64_t>;

// A larger output is not read, and its digest is its only mark.
constexpr uint64_t kLargestReadOutput = uint64_t{256} << 20;

uint64_t Hash(std::string_view text) { return std::hash<std::string_view>()(text); }

Marks MarksOf(const Subject& subject, const RunRecord& run) {
  Marks marks = {Hash(run.succeeded() ? "succeeded" : "failed")};
  if (!run.succeeded()) return marks;
  for (const auto& [name, output] : subject.outputs(run)) {
    const uint64_t file = Hash(name);
    marks.insert(file);
    if (output.file.digest.size > kLargestReadOutput) {
      marks.insert(Mix(file, output.file.digest.low));
      continue;
    }
    const std::string content = ReadContent(output.file).value_or("");
    uint64_t previous = 0;
    for (const std::string_view line :
         absl::StrSplit(content, absl::ByAnyChar(std::string_view("\n\0", 2)), absl::SkipEmpty())) {
      marks.insert(Mix(file, Hash(line)));
      marks.insert(Mix(Mix(file, previous), Hash(line)));
      previous = Hash(line);
      for (const std::string_view word :
           absl::StrSplit(line, absl::ByAnyChar(" \t,\"'"), absl::SkipEmpty())) {
        marks.insert(Mix(file, Hash(word)));
      }
    }
  }
  return marks;
}

}  // namespace

bool LeavesMark(const Subject& subject, std::span<const std::array<Run, 2>> pairs) {
  absl::flat_hash_map<uint64_t, std::array<uint32_t, 2>> counts;
  for (const std::array<Run, 2>& pair : pairs) {
    for (int side = 0; side < 2; ++side) {
      for (const uint64_t mark : MarksOf(subject, *pair[side])) ++counts[mark][side];
    }
  }
  return std::ranges::any_of(counts, [&](const auto& entry) {
    const auto [fewer, more] = std::ranges::minmax(entry.second);
    return fewer == 0 && more == pairs.size();
  });
}

}  // namespace lockstep
