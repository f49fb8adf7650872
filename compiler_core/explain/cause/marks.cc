#include "compiler_core/explain/cause/marks.h"

#include "absl/strings/str_split.h"

namespace lockstep::engine::explain {
namespace {

using Marks = absl::flat_hash_set<uint64_t>;

// A larger output is not read, and its digest is its only mark.
constexpr uint64_t kLargestReadOutput = uint64_t{256} << 20;

uint64_t Hash(std::string_view text) { return std::hash<std::string_view>()(text); }

Marks MarksOf(const WatchedJob& watched, const RunRecord& run) {
  Marks marks = {Hash(run.succeeded() ? "succeeded" : "failed")};
  if (!run.succeeded()) return marks;
  for (const auto& [name, output] : watched.outputs(run)) {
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

void LastingMarks::Add(const std::array<Run, 2>& pair) {
  const std::array fresh = {MarksOf(watched_, *pair[0]), MarksOf(watched_, *pair[1])};
  if (!marks_) marks_ = fresh;
  for (int side = 0; side < 2; ++side) {
    absl::erase_if((*marks_)[side], [&](uint64_t mark) {
      return !fresh[side].contains(mark) || fresh[1 - side].contains(mark);
    });
  }
}

}  // namespace lockstep::engine::explain
