#include "client/report/json_report.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/util/type_resolver.h"
#include "google/protobuf/util/type_resolver_util.h"

namespace lockstep::client {

absl::StatusOr<std::string> JsonReport(const google::protobuf::Message& message) {
  namespace protobuf = google::protobuf;
  // Printing the message itself would list a map in hash order, which changes from run to run.
  std::string sorted;
  {
    protobuf::io::StringOutputStream stream(&sorted);
    protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!message.SerializeToCodedStream(&coded))
      return absl::InternalError("the check is too large");
  }
  constexpr std::string_view kTypePrefix = "type.googleapis.com";
  const std::unique_ptr<protobuf::util::TypeResolver> types(
      protobuf::util::NewTypeResolverForDescriptorPool(kTypePrefix,
                                                       protobuf::DescriptorPool::generated_pool()));
  std::string json;
  RETURN_IF_ERROR(protobuf::json::BinaryToJsonString(
      types.get(), absl::StrCat(kTypePrefix, "/", message.GetTypeName()), sorted, &json,
      {.add_whitespace = true,
       .always_print_fields_with_no_presence = true,
       .preserve_proto_field_names = true}));
  return json;
}

}  // namespace lockstep::client
