#include "compiler_core/explain/stage/importance.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/files.h"
#include "catalog/catalog.h"
#include "compiler_core/judge/units.h"
#include "re2/re2.h"

namespace lockstep::engine::explain {
namespace {

// ELF, static archives, LLVM bitcode, zip and WebAssembly.
bool StartsLikeCompiledCode(const std::string& location) {
  using std::string_view_literals::operator""sv;
  std::array<char, 8> start{};
  std::ifstream(location, std::ios::binary).read(start.data(), start.size());
  return std::ranges::any_of(
      std::array{"\177ELF"sv, "!<arch>"sv, "!<thin>"sv, "BC\xC0\xDE"sv, "PK\3\4"sv, "\0asm"sv},
      [&](std::string_view magic) {
        return std::string_view(start.data(), start.size()).starts_with(magic);
      });
}

}  // namespace

Importance ImportanceOf(std::string_view name) {
  static const LazyRE2 kArtifact = {
      R"((?i)\.(o|obj|a|lib|so(\.\d+)*|dylib|dll|exe|ko|rlib|wasm|class|jar|whl|deb|rpm|pch|gch|)"
      R"(pcm|mod|bc|ll|s|ptx|cubin|fatbin|hsaco|spv|c|cc|cpp|cxx|h|hh|hpp|inc|cu|cuh|hip|)"
      R"(f|f90|rs|go|java|py|js)$)",
      RE2::Latin1};
  // Such as "a.o.d", "stamp-h1", "configure.done" and "log3.txt".
  static const LazyRE2 kByproduct = {
      R"((?i)\.(d|p|po|plo|tpo|cmd|ok|pid|lock|tmp|bak|err)$|)"
      R"((^|[^a-z])((time|dir)?stamps?|logs?|deps?|depends?|depfiles?|done|timings?)([^a-z]|$))",
      RE2::Latin1};
  if (RE2::PartialMatch(name, *kArtifact) || AnyProbeLists(&Manifest::code_files, name))
    return Importance::kArtifact;
  return RE2::PartialMatch(BaseName(name), *kByproduct) ? Importance::kByproduct
                                                        : Importance::kOther;
}

Importance ImportanceOf(std::string_view name, const Output& output, const RunTrace& trace) {
  const Importance by_name = ImportanceOf(name);
  if (by_name == Importance::kArtifact || output.file.is_link) return by_name;
  if (output.file.executable || StartsLikeCompiledCode(output.file.location))
    return Importance::kArtifact;
  if (output.version == kNoIndex) return by_name;
  // A compiler may write dependency files too, but an in-process compile gives only code and keys.
  const Unit unit(trace, trace.AuthorOf(output.version));
  return unit.in_process() != nullptr || (by_name == Importance::kOther && unit.IsCompilation())
             ? Importance::kArtifact
             : by_name;
}

}  // namespace lockstep::engine::explain
