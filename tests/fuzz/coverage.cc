// GCC reports each block by its address, and libFuzzer wants counters. This is not instrumented.

#include <cstdint>

namespace {

[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] uint8_t counters[1 << 16];

}  // namespace

void CountBlock() asm("__wrap___sanitizer_cov_trace_pc");
// It is called before the sanitizer has set up its shadow memory.
[[gnu::no_sanitize("address", "undefined")]] void CountBlock() {
  ++counters[reinterpret_cast<uintptr_t>(__builtin_return_address(0)) / 4 % sizeof counters];
}
