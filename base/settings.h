#pragma once

// Reads a TOML file of settings into a program's variables. The caller maps each key to a setter,
// and an unknown key or a value of the wrong type is an error that names its line.
//
//   settings::Read(path, {{"db", Text(config.database)}, {"limits.memory", Size(config.memory)}})

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace lockstep::settings {

struct Value {
  // Set for a whole number too.
  std::optional<std::string> text;
  std::optional<int64_t> number;
  std::optional<bool> flag;
  std::optional<std::vector<std::string>> texts;
};

// Stores a value and returns "". If the value is invalid, it returns what was expected, such as "an
// array of strings".
using Setter = std::function<std::string(const Value&)>;

// If `folder` is given, each text is a path, and is made absolute relative to that folder.
Setter Text(std::string& field, const std::string& folder = "");
Setter Texts(std::vector<std::string>& field, const std::string& folder = "");
Setter Number(std::function<void(uint64_t)> store, int64_t least, int64_t most);
Setter Number(uint64_t& field, int64_t least, int64_t most);
Setter Size(uint64_t& field);
Setter Duration(absl::Duration& field, absl::Duration least);
Setter Switch(bool& field);

// Setters by their keys.
using Keys = std::map<std::string, Setter>;
// For arrays of tables, such as [[remedy]]: each function adds an element and returns its setters.
using Lists = std::map<std::string, std::function<Keys()>>;

// A key in a table is "table.key". Returns the tables that the file has. An error starts with
// "PATH:LINE: ".
absl::StatusOr<std::set<std::string>> Read(const std::string& path, const Keys& keys,
                                           const Lists& lists = {});

}  // namespace lockstep::settings
