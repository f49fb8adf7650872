#pragma once

#include <initializer_list>
#include <ostream>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace lockstep {

// A log with one JSON object on each line. Threads may share it.
//
//   {"time": "2026-01-31T12:00:00Z", "event": "worker joined", "worker": "node1"}
class Log {
 public:
  // Without a stream, nothing is written.
  explicit Log(std::ostream* out = nullptr) : out_(out) {}

  struct Field {
    std::string_view name;
    absl::AlphaNum value;
  };
  // Fields with an empty value are left out.
  void Write(std::string_view event, std::initializer_list<Field> fields = {}) const;

 private:
  std::ostream* out_;
};

}  // namespace lockstep
