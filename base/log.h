#pragma once

#include <initializer_list>
#include <ostream>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace lockstep {

// One JSON object on each line, with "time" and "event". Threads may share it.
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
