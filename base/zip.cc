#include "base/zip.h"

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <clocale>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

using Archive = std::unique_ptr<archive, decltype(&archive_free)>;

// Returns null unless `bytes` end in a zip archive's central directory.
Archive OpenForReading(std::string_view bytes) {
  Archive reader(archive_read_new(), archive_free);
  archive_read_support_format_zip_seekable(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK)
    reader.reset();
  return reader;
}

la_ssize_t Append(archive* /*writer*/, void* bytes, const void* data, size_t size) {
  static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), size);
  return static_cast<la_ssize_t>(size);
}

}  // namespace

absl::StatusOr<ZipEntries> ReadZip(std::string_view bytes, uint64_t limit) {
  // libarchive converts names to the thread's locale, and "C" cannot hold any but ASCII ones.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const absl::Cleanup restore_locale = [previous = uselocale(utf8)] { uselocale(previous); };

  // The first pass reads only the headers, to add up the sizes that they declare.
  Archive reader = OpenForReading(bytes);
  if (!reader) return absl::InvalidArgumentError("it is not a zip archive, or it is cut short");
  archive_entry* entry = nullptr;
  uint64_t left = limit;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK || archive_entry_pathname(entry) == nullptr)
      return absl::DataLossError("the header of one of its entries is damaged");
    const auto size = static_cast<uint64_t>(archive_entry_size(entry));
    if (size > left)
      return absl::ResourceExhaustedError(absl::StrCat("it holds over ", limit >> 20, " MiB"));
    left -= size;
  }

  ZipEntries entries;
  reader = OpenForReading(bytes);
  while (archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK) {
    const std::string name = archive_entry_pathname(entry);
    std::string& content = entries[name];
    content.resize(archive_entry_size(entry));
    // Only reading past the end verifies the checksum.
    char more = 0;
    if (std::cmp_not_equal(archive_read_data(reader.get(), content.data(), content.size()),
                           content.size()) ||
        archive_read_data(reader.get(), &more, 1) != 0)
      return absl::DataLossError(absl::StrCat("its entry ", name, " is damaged"));
  }
  return entries;
}

absl::Status ReadStaticLibrary(
    const std::string& path, absl::FunctionRef<void(const std::string&, std::string_view)> visit) {
  const Archive reader(archive_read_new(), archive_free);
  archive_read_support_format_ar(reader.get());
  int status = archive_read_open_filename(reader.get(), path.c_str(), 1 << 16);
  for (archive_entry* entry = nullptr; status == ARCHIVE_OK;) {
    if ((status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_OK) break;
    std::string content;
    std::array<char, 1 << 16> block{};
    la_ssize_t count = 0;
    while ((count = archive_read_data(reader.get(), block.data(), block.size())) > 0)
      content.append(block.data(), count);
    if (count < 0 || std::cmp_not_equal(content.size(), archive_entry_size(entry))) break;
    const char* name = archive_entry_pathname(entry);
    visit(name != nullptr ? name : "", content);
  }
  if (status == ARCHIVE_EOF) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("cannot read the library ", path, ": it is damaged"));
}

absl::StatusOr<std::string> WriteZip(const ZipEntries& entries) {
  std::string bytes;
  const Archive writer(archive_write_new(), archive_free);
  archive_write_set_format_zip(writer.get());
  archive_write_set_options(writer.get(), "compression-level=3");
  archive_write_set_bytes_per_block(writer.get(), 0);  // No padding at the end.
  bool ok = archive_write_open(writer.get(), &bytes, nullptr, Append, nullptr) == ARCHIVE_OK;
  for (const auto& [name, content] : entries) {
    // An entry without a time is dated 1 January 1980, in every time zone.
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(content.size()));
    ok = ok && archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK &&
         std::cmp_equal(archive_write_data(writer.get(), content.data(), content.size()),
                        content.size());
  }
  if (!ok || archive_write_close(writer.get()) != ARCHIVE_OK)
    return absl::ResourceExhaustedError("there is no memory for a zip archive");
  return bytes;
}

}  // namespace lockstep
