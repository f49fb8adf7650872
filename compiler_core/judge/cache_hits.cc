#include "compiler_core/judge/cache_hits.h"

#include <algorithm>

namespace lockstep::engine {

CodeByKey::CodeByKey(const RunTrace& trace) : trace_(trace) {
  for (const InProcessCompile& compile : trace.compiles) {
    std::vector<int> code = compile.writes;
    std::erase_if(code, [&](int file) { return trace.files[file].is_key(); });
    for (const int file : compile.writes) {
      if (!code.empty() && trace.files[file].is_key())
        code_.try_emplace(trace.files[file].digest->low, code);
    }
  }
}

bool CodeByKey::HasOnlyKeys(const InProcessCompile& compile) const {
  return !compile.writes.empty() &&
         std::ranges::all_of(compile.writes, [&](int file) { return trace_.files[file].is_key(); });
}

std::vector<int> CodeByKey::TakenBy(const InProcessCompile& compile) const {
  if (!HasOnlyKeys(compile)) return {};
  for (const int key : compile.writes) {
    if (const auto found = code_.find(trace_.files[key].digest->low); found != code_.end())
      return found->second;
  }
  return {};
}

}  // namespace lockstep::engine
