#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/struct.pb.h"

namespace lockstep::ci {

// An immutable JSON value, parsed and printed by protobuf. A member that is missing or of another
// type reads as empty or zero, so that lookups can be chained: `pull["head"]["sha"].Text()`.
class Json {
 public:
  Json() = default;
  // NOLINTBEGIN(google-explicit-constructor): so that an object can be written as a list of pairs.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(int number);
  Json(const std::vector<Json>& items);
  // NOLINTEND(google-explicit-constructor)
  static Json Object(std::initializer_list<std::pair<std::string, Json>> members);
  static Json Boolean(bool flag);
  static absl::StatusOr<Json> Parse(std::string_view text);

  Json operator[](std::string_view name) const;
  std::vector<Json> Items() const;
  bool exists() const { return value_ != nullptr && !value_->has_null_value(); }
  std::string Text() const { return value_ != nullptr ? value_->string_value() : ""; }
  int64_t Integer() const;
  bool IsTrue() const { return value_ != nullptr && value_->bool_value(); }
  // Parses a time in RFC 3339, or in GitLab's older form, "2026-01-31 12:00:00 UTC".
  std::optional<absl::Time> Time() const;

  // Object members are sorted by name, so equal values give equal text.
  std::string Serialize(bool indented = false) const;

 private:
  explicit Json(std::shared_ptr<const google::protobuf::Value> value) : value_(std::move(value)) {}

  std::shared_ptr<const google::protobuf::Value> value_;
};

}  // namespace lockstep::ci
