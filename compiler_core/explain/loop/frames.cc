#include "compiler_core/explain/loop/frames.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "compiler_core/binary/symbols.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

constexpr size_t kMostFrames = 16;
constexpr size_t kMostAllocationFrames = 6;

// A file of the tree may be named by the path at which some run saw the tree, which is the tree's
// own path with something before and after it.
std::string InTree(const std::string& path, const std::string& tree) {
  const size_t start = path.find(tree);
  const size_t rest = start == std::string::npos ? start : path.find('/', start + tree.size());
  return start == 0 || rest == std::string::npos ? path : tree + path.substr(rest);
}

// Code of the standard library is never at fault.
bool IsOfLibrary(const binary::CodePlace& place, std::string_view module) {
  return place.function.starts_with("std::") || place.function.starts_with("__gnu_cxx::") ||
         place.function.starts_with("operator new") || absl::StrContains(place.file, "/c++/") ||
         module.starts_with("libstdc++") || module.starts_with("libc.so") ||
         module.starts_with("libgomp") || module.starts_with("libomp") ||
         place.file.starts_with("/rustc/") || place.function.starts_with("<alloc::") ||
         place.function.starts_with("alloc::raw_vec::");
}

class Describer {
 public:
  Describer(const Job& job, const RunRecord& run, const std::string& directory)
      : job_(job), run_(run), directory_(directory) {}

  // Asks for all frames of a module at once, since reading its symbols takes long.
  void Symbolize(std::span<const Stack> stacks) {
    std::map<std::string, std::vector<uint64_t>> offsets;
    for (const Stack& stack : stacks) {
      for (size_t i = 0; i < std::min(stack.size(), kMostFrames); ++i)
        offsets[stack[i].module].push_back(stack[i].offset);
    }
    for (const auto& [module, wanted] : offsets)
      places_[module] = binary::Symbolize(FileOf(module), wanted);
  }

  struct Words {
    std::string site;
    std::vector<std::string> frames;
    // The first of the frames has no name.
    std::string nameless_module;
  };

  Words Describe(const Stack& stack, size_t most) {
    Words words;
    for (size_t i = 0; i < std::min(stack.size(), kMostFrames); ++i) {
      const std::string module(BaseName(stack[i].module));
      std::vector<binary::CodePlace> places = places_[stack[i].module][stack[i].offset];
      if (places.empty()) places.emplace_back();
      for (const binary::CodePlace& place : places) {
        if (words.frames.empty() && IsOfLibrary(place, module)) continue;
        std::string site = absl::StrCat(module, "+0x", absl::Hex(stack[i].offset));
        std::string frame = site;
        if (place.line != 0) {
          site = absl::StrCat(Shown(place.file), ":", place.line);
          frame = absl::StrCat(place.function, " at ", site);
        } else if (!place.function.empty()) {
          site = place.function;
          frame = absl::StrCat(site, " in ", module);
        } else if (words.frames.empty()) {
          words.nameless_module = stack[i].module;
        }
        if (words.frames.empty()) words.site = std::move(site);
        if (words.frames.size() < most) words.frames.push_back(std::move(frame));
      }
    }
    return words;
  }

 private:
  std::string FileOf(const std::string& module) const {
    const std::string path = InTree(AbsolutePath(module, job_.directory), run_.trace.tree);
    if (const auto built = run_.files.find(path); built != run_.files.end())
      return built->second.location;
    const auto input = job_.inputs.find(path);
    return input != job_.inputs.end() ? input->second : path;
  }

  std::string Shown(const std::string& file) const {
    if (!file.starts_with('/')) return std::filesystem::path(file).lexically_normal();
    return ShownPath(run_.trace, InTree(AbsolutePath(file, "/"), run_.trace.tree), directory_);
  }

  const Job& job_;
  const RunRecord& run_;
  const std::string& directory_;
  std::map<std::string, binary::CodePlaces> places_;
};

}  // namespace

Stack ReadStack(const std::string& path) {
  const std::string bytes = ReadFile(path).value_or("");
  Stack stack(bytes.size() / sizeof(loop::Frame));
  std::copy_n(bytes.data(), stack.size() * sizeof(loop::Frame),
              reinterpret_cast<char*>(stack.data()));
  for (loop::Frame& frame : stack) frame.module[sizeof frame.module - 1] = '\0';
  return stack;
}

Stack FromLoopOutward(const Stack& stack, const Stack& other, bool is_same_run) {
  const auto is_waiting = [&](const loop::Frame& first, const loop::Frame& second) {
    return first.offset == second.offset &&
           (!is_same_run ||
            (first.registers == second.registers && (first.pointers & second.pointers) == 0));
  };
  const auto own =
      std::mismatch(stack.rbegin(), stack.rend(), other.rbegin(), other.rend(), is_waiting).first;
  return own == stack.rend() || other.empty() ? stack : Stack(own.base() - 1, stack.end());
}

NativeLoop DescribeLoops(std::span<const Stack> loops, const Stack& allocation, const Job& job,
                         const RunRecord& run, const std::string& directory) {
  Describer describer(job, run, directory);
  std::vector<Stack> all(loops.begin(), loops.end());
  all.push_back(allocation);
  describer.Symbolize(all);

  Describer::Words first = describer.Describe(loops.front(), kMostFrames);
  NativeLoop result{.stack = std::move(first.frames),
                    .allocated_at = describer.Describe(allocation, kMostAllocationFrames).frames};
  for (const Stack& loop : loops) {
    std::string site = describer.Describe(loop, 1).site;
    if (!site.empty() && std::ranges::count(result.candidates, site) == 0)
      result.candidates.push_back(std::move(site));
  }
  if (result.candidates.size() == 1) result.site = std::exchange(result.candidates, {}).front();
  if (!first.nameless_module.empty())
    result.notes.push_back(binary::WhereToGetSymbols(first.nameless_module));
  return result;
}

}  // namespace lockstep::engine::explain
