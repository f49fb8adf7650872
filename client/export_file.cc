#include "client/export_file.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/zip.h"
#include "proto/messages.h"

namespace lockstep {
namespace {

constexpr char kFormatEntry[] = "format";
constexpr std::string_view kFormatName = "lockstep check ";
constexpr std::string_view kVersion = "1\n";
constexpr char kCheckEntry[] = "check.binpb";
constexpr std::string_view kBlobFolder = "blobs/";

}  // namespace

absl::StatusOr<std::string> WriteExport(const v1::Check& check, BlobSource blobs) {
  if (check.verdict() == v1::Check::VERDICT_UNSPECIFIED)
    return absl::FailedPreconditionError(absl::StrCat("check ", check.id(), " has no verdict yet"));
  ZipEntries entries = {{kFormatEntry, absl::StrCat(kFormatName, kVersion)},
                        {kCheckEntry, check.SerializeAsString()}};
  uint64_t size = entries[kCheckEntry].size();
  for (const std::string& id : BlobsOf(check)) {
    std::string& content = entries[absl::StrCat(kBlobFolder, id)];
    ASSIGN_OR_RETURN(content, blobs(id));
    size += content.size();
    if (size > kLargestExport)
      return absl::ResourceExhaustedError(
          absl::StrCat("check ", check.id(), " holds over 2 GiB, the most for a file"));
  }
  return WriteZip(entries);
}

absl::StatusOr<std::map<std::string, std::string>> ReadExport(std::string_view bytes) {
  ASSIGN_OR_RETURN(ZipEntries entries, ReadZip(bytes, kLargestExport));
  const std::string& format = entries[kFormatEntry];
  if (!format.starts_with(kFormatName))
    return absl::InvalidArgumentError("it was not made by 'lockstep export'");
  if (format.substr(kFormatName.size()) != kVersion)
    return absl::FailedPreconditionError("it is from a newer Lockstep: upgrade");
  std::map<std::string, std::string> parts = {{"", std::move(entries[kCheckEntry])}};
  for (auto& [name, content] : entries) {
    if (name.starts_with(kBlobFolder) && name != kBlobFolder)
      parts[ValidUtf8(name.substr(kBlobFolder.size()))] = std::move(content);
  }
  return parts;
}

}  // namespace lockstep
