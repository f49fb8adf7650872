#pragma once

// Finds the products that known compilers write to temporary files, and pairs them across runs.
//
// A compiler's product counts even if the command deletes it again, or leaves it under a temporary
// name. Its name may then differ from run to run, so each product has three names to be paired by,
// and takes the most exact one that every run has:
//
//     /tmp/*/kernel.o (from kernel.cu)     its path, without the parts known to be temporary, and
//     its test
//     *.o (from kernel.cu)                 its ending and its source
//     *.o (from *.cu)                      the endings alone
//
// Products that end up with one name are compared as a set.

#include <array>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler_core/run/runner.h"

namespace lockstep::engine {

struct TemporaryProduct {
  // Its version in the trace.
  int file = kNoIndex;
  // The most exact first.
  std::array<std::string, 3> names;
};

// Whether a known compiler wrote this version of a file, and it is not empty. A build tool's test
// programs do not count, nor do helpers that the compiler builds for itself and deletes.
bool IsCompilersFile(const RunTrace& trace, int file);

// The products that were deleted or have a temporary path. Names are relative to `directory`.
std::vector<TemporaryProduct> TemporaryProducts(const RunRecord& run, const std::string& directory);

// Chooses one of its three names for each temporary product.
class ProductNames {
 public:
  ProductNames() = default;
  ProductNames(std::span<const Run> runs, const std::string& directory);

  const std::string& Of(const TemporaryProduct& product) const;

 private:
  // The names that every successful run has.
  std::set<std::string> steady_;
};

// Whether the run's standard output is a product: a known compiler printed its result there, or a
// program wrote nothing else but a depfile.
bool PrintsProduct(const RunRecord& run);

}  // namespace lockstep::engine
