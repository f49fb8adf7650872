#pragma once

// Turns places in a program's code into functions and source lines. The helper lockstep-describe
// reads the file, and any separate debug file that its build id or its debug link names.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace lockstep::engine::binary {

struct CodePlace {
  // Without its parameters. Empty if there is no symbol.
  std::string function;
  // Zero and empty without debug information.
  int line = 0;
  std::string file;
};

// By offset: the place, and then those into which it was inlined.
using CodePlaces = std::map<uint64_t, std::vector<CodePlace>>;

// Empty if the file cannot be read.
CodePlaces Symbolize(const std::string& module, std::span<const uint64_t> offsets);

// A sentence for a module that is stripped, with the package that has its symbols if the system's
// package manager knows the module.
std::string WhereToGetSymbols(const std::string& module);

}  // namespace lockstep::engine::binary
