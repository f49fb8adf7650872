#include "base/zip.h"

#include <zip.h>

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// 1 January 1980, as MS-DOS writes it.
constexpr uint16_t kFirstDate = 1 << 5 | 1;
constexpr uint32_t kCompressionLevel = 3;

Source SourceOf(std::string_view bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free};
}

// The archive takes a reference of its own.
Archive Open(const Source& source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr,
                  zip_discard);
  if (archive) zip_source_keep(source.get());
  return archive;
}

}  // namespace

absl::StatusOr<ZipEntries> ReadZip(std::string_view bytes, uint64_t limit) {
  const Source source = SourceOf(bytes);
  const Archive archive = Open(source, ZIP_RDONLY);
  if (!archive) return absl::InvalidArgumentError("it is no zip archive, or it is cut short");
  std::vector<zip_stat_t> infos(zip_get_num_entries(archive.get(), 0));
  uint64_t left = limit;
  for (size_t index = 0; index < infos.size(); ++index) {
    if (zip_stat_index(archive.get(), index, 0, &infos[index]) != 0 || infos[index].size > left)
      return absl::ResourceExhaustedError(absl::StrCat("it holds over ", limit >> 20, " MiB"));
    left -= infos[index].size;
  }
  ZipEntries entries;
  for (const zip_stat_t& info : infos) {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive.get(), info.index, 0), zip_fclose);
    std::string& content = entries[info.name];
    content.resize(info.size);
    // Only reading past the end verifies the checksum.
    char more = 0;
    if (!file || std::cmp_not_equal(zip_fread(file.get(), content.data(), info.size), info.size) ||
        zip_fread(file.get(), &more, 1) != 0) {
      return absl::DataLossError(absl::StrCat("its entry ", info.name, " is damaged"));
    }
  }
  return entries;
}

absl::StatusOr<std::string> WriteZip(const ZipEntries& entries) {
  absl::Status failure = absl::ResourceExhaustedError("there is no memory for a zip archive");
  const Source source = SourceOf({});
  Archive archive = Open(source, ZIP_TRUNCATE);
  if (!archive) return failure;
  for (const auto& [name, content] : entries) {
    const Source entry = SourceOf(content);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), entry.get(), 0);
    if (index < 0) return failure;
    zip_source_keep(entry.get());
    zip_file_set_dostime(archive.get(), index, 0, kFirstDate, 0);
    zip_set_file_compression(archive.get(), index, ZIP_CM_DEFLATE, kCompressionLevel);
  }
  zip_t* whole = archive.release();
  if (zip_close(whole) != 0) {
    zip_discard(whole);
    return failure;
  }
  zip_stat_t info{};
  if (zip_source_stat(source.get(), &info) != 0 || zip_source_open(source.get()) != 0)
    return failure;
  std::string bytes(info.size, '\0');
  const zip_int64_t count = zip_source_read(source.get(), bytes.data(), bytes.size());
  zip_source_close(source.get());
  if (std::cmp_not_equal(count, bytes.size())) return failure;
  return bytes;
}

}  // namespace lockstep
