// libFuzzer's entry, for the parser that FUZZED_PARSER names.

#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/parsers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const char* name = getenv("FUZZED_PARSER");
  lockstep::FuzzedParsers().at(name != nullptr ? name
                                               : "")({reinterpret_cast<const char*>(data), size});
  return 0;
}
