#include "compiler_core/run/runner.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/run/supervisor/plan.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

constexpr off_t kLongestMessage = 12 << 10;
constexpr off_t kLongestSearched = 16 << 20;

// Reads the file, or if it is longer than `most`, its start and its end. A compiler's first error
// is at the start, and a build tool's summary at the end.
std::string ReadEnds(const std::string& path, off_t most = kLongestMessage) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto part = [&](off_t start, off_t length) {
    std::string text(length, '\0');
    text.resize(std::max<ssize_t>(pread(file.get(), text.data(), length, start), 0));
    return text;
  };
  const off_t size = std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0);
  if (size <= most) return part(0, size);
  return absl::StrCat(part(0, most / 3), "\n[...]\n", part(size - most * 2 / 3, most * 2 / 3));
}

}  // namespace

RunRecord::~RunRecord() {
  if (!folder.empty()) RemoveTree(folder);
}

std::string RunRecord::LocationOf(const FileVersion& file) const {
  if (file.survives) return files.at(file.path).location;
  return file.digest
             ? absl::StrCat(folder, "/", wire::kRetiredFolder, "/", file.digest->Hex().data())
             : "";
}

std::string RunRecord::Printed() const {
  return absl::StrCat(ReadEnds(absl::StrCat(folder, "/", kStderrFile), kLongestSearched), "\n",
                      ReadEnds(absl::StrCat(folder, "/", kStdoutFile), kLongestSearched));
}

bool RunRecord::IsCacheEntry(const std::string& path) const {
  return std::ranges::any_of(reports.cache_entries, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), ReplacePath(path, trace.tree, trace.shown_tree).c_str(), 0) ==
               0 ||
           fnmatch(pattern.c_str(), path.c_str(), 0) == 0;
  });
}

bool RunRecord::Complained() const {
  return !ReadEnds(absl::StrCat(folder, "/", kStderrFile)).empty();
}

std::string RunRecord::Message() const {
  std::string text = ReadEnds(absl::StrCat(folder, "/", kStderrFile));
  if (absl::StripAsciiWhitespace(text).empty())
    text = ReadEnds(absl::StrCat(folder, "/", kStdoutFile));
  absl::StripTrailingAsciiWhitespace(&text);
  return text;
}

bool LiesInAny(std::string_view path, const std::set<std::string>& places) {
  for (; !places.empty() && path.size() > 1 && path.starts_with('/'); path = DirectoryName(path)) {
    if (places.contains(std::string(path))) return true;
  }
  return false;
}

absl::StatusOr<std::string> ReadContent(const WrittenFile& file) {
  if (!file.is_link) return ReadFile(file.location);
  std::error_code error;
  return std::filesystem::read_symlink(file.location, error).string();
}

}  // namespace lockstep::engine
