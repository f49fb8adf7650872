#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler_core/binary/formats.h"
#include "compiler_core/binary/object_reader.h"

namespace lockstep::engine::binary {
namespace {

Part HeaderPart(const ArchiveMember& member, const std::string& name) {
  Part part = ListedPart(
      "archive header", "fields",
      {{absl::StrCat("of ", name, ", time"), absl::StrCat("time ", TimeText(member.modified))},
       {absl::StrCat("of ", name, ", uid"), absl::StrCat("uid ", member.owner)},
       {absl::StrCat("of ", name, ", gid"), absl::StrCat("gid ", member.group)},
       {absl::StrCat("of ", name, ", mode"), absl::StrFormat("mode %o", member.mode & 07777)}});
  part.detail = name;
  return part;
}

}  // namespace

std::optional<Parts> SplitArchive(std::string_view bytes) {
  const std::optional<std::vector<ArchiveMember>> members = ReadArchive(bytes);
  if (!members) return std::nullopt;
  Listing names;
  Parts parts;
  Parts index_headers;
  for (const ArchiveMember& member : *members) {
    if (member.name == "//") continue;
    if (member.name == "/" || member.name == "/SYM64/") {
      index_headers.push_back(HeaderPart(member, "the symbol index"));
      continue;
    }
    names.push_back({"member", member.name});
    parts.push_back(HeaderPart(member, member.name));
    parts.push_back({.name = member.name,
                     .bytes = member.bytes,
                     .rank_of_bytes = Rank::kName,
                     .is_file = true});
  }
  parts.insert(parts.begin(), ListedPart("archive", "members", std::move(names)));
  parts.insert(parts.end(), index_headers.begin(), index_headers.end());
  return parts;
}

}  // namespace lockstep::engine::binary
