#include "ci/forge/json.h"

#include <cmath>

#include "base/text.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver_util.h"

namespace lockstep::ci {

using google::protobuf::Value;

Json::Json(std::string_view text) {
  const auto value = std::make_shared<Value>();
  value->set_string_value(ValidUtf8(text));
  value_ = value;
}

Json::Json(int number) {
  const auto value = std::make_shared<Value>();
  value->set_number_value(number);
  value_ = value;
}

Json::Json(const std::vector<Json>& items) {
  const auto value = std::make_shared<Value>();
  auto& list = *value->mutable_list_value();
  for (const Json& item : items) *list.add_values() = *item.value_;
  value_ = value;
}

// A member that does not exist is left out.
Json Json::Object(std::initializer_list<std::pair<std::string, Json>> members) {
  const auto value = std::make_shared<Value>();
  auto& fields = *value->mutable_struct_value()->mutable_fields();
  for (const auto& [name, member] : members) {
    if (member.exists()) fields[name] = *member.value_;
  }
  return Json(std::shared_ptr<const Value>(value));
}

Json Json::Boolean(bool flag) {
  const auto value = std::make_shared<Value>();
  value->set_bool_value(flag);
  return Json(std::shared_ptr<const Value>(value));
}

absl::StatusOr<Json> Json::Parse(std::string_view text) {
  const auto value = std::make_shared<Value>();
  if (!google::protobuf::util::JsonStringToMessage(text, value.get()).ok())
    return absl::InvalidArgumentError("it is not JSON");
  return Json(std::shared_ptr<const Value>(value));
}

Json Json::operator[](std::string_view name) const {
  if (value_ == nullptr) return {};
  const auto& fields = value_->struct_value().fields();
  const auto found = fields.find(name);
  return found != fields.end() ? Json(std::shared_ptr<const Value>(value_, &found->second))
                               : Json();
}

std::vector<Json> Json::Items() const {
  std::vector<Json> items;
  if (value_ == nullptr) return items;
  for (const Value& item : value_->list_value().values())
    items.push_back(Json(std::shared_ptr<const Value>(value_, &item)));
  return items;
}

int64_t Json::Integer() const {
  return value_ != nullptr && std::abs(value_->number_value()) < 0x1p53
             ? static_cast<int64_t>(value_->number_value())
             : 0;
}

std::optional<absl::Time> Json::Time() const {
  for (const char* format :
       {absl::RFC3339_full, "%Y-%m-%d %H:%M:%E*S UTC", "%Y-%m-%d %H:%M:%E*S %z"}) {
    if (absl::Time time; absl::ParseTime(format, Text(), &time, nullptr)) return time;
  }
  return std::nullopt;
}

// Protobuf prints a map in hash order, which changes between processes. Its deterministic wire
// format sorts the keys, and converting that format to JSON keeps their order.
std::string Json::Serialize(bool indented) const {
  namespace protobuf = google::protobuf;
  if (value_ == nullptr) return "";
  std::string wire;
  {
    protobuf::io::StringOutputStream sink(&wire);
    protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    if (!value_->SerializeToCodedStream(&stream)) return "";
  }
  const std::unique_ptr<protobuf::util::TypeResolver> types(
      protobuf::util::NewTypeResolverForDescriptorPool("type.googleapis.com",
                                                       Value::descriptor()->file()->pool()));
  std::string text;
  protobuf::util::BinaryToJsonString(types.get(), "type.googleapis.com/google.protobuf.Value", wire,
                                     &text, {.add_whitespace = indented})
      .IgnoreError();
  return text;
}

}  // namespace lockstep::ci
