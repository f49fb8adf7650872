#include "client/report/export_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/zip.h"
#include "proto/messages.h"

namespace lockstep::client {
namespace {

constexpr char kFormatEntry[] = "format";
constexpr std::string_view kFormatName = "lockstep check ";
constexpr std::string_view kVersion = "1\n";
constexpr char kCheckEntry[] = "check.binpb";
constexpr std::string_view kBlobFolder = "blobs/";

// Gives up after the first bytes if they are not a zip archive's, since the path may be a device
// that never ends.
absl::StatusOr<std::string> ReadArchive(const std::string& path) {
  const UniqueFd file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "it cannot be opened");
  std::string bytes;
  char buffer[1 << 16];
  for (ssize_t count = 0; (count = read(file.get(), buffer, sizeof buffer)) != 0;) {
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "it cannot be read");
    if (count > 0) bytes.append(buffer, count);
    if (bytes.size() > kLargestExport) return absl::ResourceExhaustedError("it is over 2 GiB");
    if (bytes.size() >= 2 && !bytes.starts_with("PK"))
      return absl::InvalidArgumentError("it was not made by 'lockstep export'");
  }
  return bytes;
}

absl::StatusOr<std::map<std::string, std::string>> ReadParts(std::string_view bytes,
                                                             bool is_inner) {
  ASSIGN_OR_RETURN(ZipEntries entries, ReadZip(bytes, kLargestExport));
  // GitHub and GitLab wrap a job's files in a zip archive of their own. If that holds one export,
  // apart from those of the base commit, it is read instead.
  if (!entries.contains(kFormatEntry) && !is_inner) {
    std::erase_if(entries, [](const auto& entry) {
      return entry.first.ends_with('/') || BaseName(entry.first).starts_with("base-");
    });
    if (entries.size() > 1)
      return absl::InvalidArgumentError(
          "it was not made by 'lockstep export'; if it holds such files, unpack it and name one");
    if (entries.size() == 1) return ReadParts(entries.begin()->second, /*is_inner=*/true);
  }
  const std::string& format = entries[kFormatEntry];
  if (!format.starts_with(kFormatName))
    return absl::InvalidArgumentError("it was not made by 'lockstep export'");
  if (format.substr(kFormatName.size()) != kVersion)
    return absl::FailedPreconditionError("it was written by a newer Lockstep: upgrade to read it");
  std::map<std::string, std::string> parts = {{"", std::move(entries[kCheckEntry])}};
  for (auto& [name, content] : entries) {
    if (name.starts_with(kBlobFolder) && name != kBlobFolder)
      parts[ValidUtf8(name.substr(kBlobFolder.size()))] = std::move(content);
  }
  return parts;
}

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
      return absl::ResourceExhaustedError(absl::StrCat(
          "check ", check.id(), " holds over 2 GiB, which is the limit for an export"));
  }
  return WriteZip(entries);
}

absl::StatusOr<std::map<std::string, std::string>> ReadExport(std::string_view bytes) {
  return ReadParts(bytes, /*is_inner=*/false);
}

absl::StatusOr<std::map<std::string, std::string>> LoadExport(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadArchive(path));
  return ReadExport(bytes);
}

}  // namespace lockstep::client
