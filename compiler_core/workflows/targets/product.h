#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler_core/probes/probe.h"
#include "compiler_core/workflows/check/checker.h"

namespace lockstep::engine {

// What one target's first successful run made, to be held against the other targets'.
struct Product {
  struct Compilation {
    // As the user knows it.
    std::string name;
    std::string test;
    v1::Unit stages;
  };

  // Its index among the target's runs. Negative if no run succeeded.
  int run = -1;
  // By name and test, in the order of the run. A name may hold the target's own; TwinIn, in
  // across.cc, pairs the keys of two targets.
  std::map<std::string, std::vector<Compilation>> compilations;
  // The content of each array, by name.
  std::map<std::string, std::string> arrays;
  v1::Target code;
  // Some outputs were not read, so `code` may lack kernels that are there.
  bool has_unread_code = false;
  // What would keep its compilers from each shortcut.
  std::map<Shortcut, std::vector<Remedy>> remedies;
  std::vector<std::string> notes;
};

// `source` is that of a built-in pipeline, whose steps are then one compilation.
absl::StatusOr<Product> TakeProduct(const explain::Evidence& evidence, const Session& session,
                                    const std::string& source);

}  // namespace lockstep::engine
