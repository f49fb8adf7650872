#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <clocale>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler_core/binary/formats.h"

namespace lockstep::engine::binary {
namespace {

// The limit is for all packages in this process together, since packages can nest.
constexpr size_t kMostUnpackedBytes = size_t{4} << 30;
constexpr size_t kMostMembers = 200'000;

std::optional<std::string> ReadMember(archive* reader) {
  static size_t unpacked = 0;
  std::string content;
  std::array<char, 1 << 16> buffer{};
  for (la_ssize_t count = 0;
       (count = archive_read_data(reader, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 || (unpacked += count) > kMostUnpackedBytes) return std::nullopt;
    content.append(buffer.data(), count);
  }
  return content;
}

std::string TextOf(const char* text) { return text != nullptr ? text : ""; }

void AddHeader(archive_entry* entry, const std::string& name, Listing& headers) {
  const auto add = [&](std::string_view field, const std::string& value) {
    headers.push_back(
        {absl::StrCat("of ", name, ", ", field), absl::StrCat(field, " ", value, "  ", name)});
  };
  add("time", TimeText(archive_entry_mtime(entry)));
  add("mode", absl::StrFormat("%o", archive_entry_mode(entry)));
  add("owner", absl::StrCat(archive_entry_uid(entry), ":", archive_entry_gid(entry), " ",
                            TextOf(archive_entry_uname(entry))));
  if (const char* link = archive_entry_symlink(entry)) add("link", link);
}

}  // namespace

std::optional<Parts> SplitPackage(std::string_view bytes) {
  // libarchive converts names to the thread's locale, and "C" cannot hold any but ASCII ones.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const absl::Cleanup restore_locale = [previous = uselocale(utf8)] { uselocale(previous); };
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  for (const auto support :
       {archive_read_support_format_zip_seekable, archive_read_support_format_tar,
        archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
        archive_read_support_filter_xz, archive_read_support_filter_zstd})
    support(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    return std::nullopt;
  Listing names;
  Listing headers;
  Parts parts;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    std::optional<std::string> content =
        status >= ARCHIVE_WARN ? ReadMember(reader.get()) : std::nullopt;
    if (!content || parts.size() == kMostMembers) return std::nullopt;
    const std::string name = TextOf(archive_entry_pathname(entry));
    names.push_back({"member", name});
    AddHeader(entry, name, headers);
    parts.push_back(DecodedFile(name, *std::move(content)));
    // A wheel's RECORD lists the other members' digests, so it differs whenever they do.
    if (name.ends_with(".dist-info/RECORD")) parts.back().rank_of_bytes = Rank::kDerived;
  }
  if (parts.empty()) return std::nullopt;
  parts.insert(parts.begin(), ListedPart("package", "members", std::move(names)));
  parts.push_back(ListedPart("package header", "fields", std::move(headers)));
  return parts;
}

}  // namespace lockstep::engine::binary
