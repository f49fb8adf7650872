#include "compiler_core/compile/lookups.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler_core/compile/lookup_log.h"
#include "proto/files.h"

namespace lockstep {
namespace {

using lookup_log::Kind;

// What they hold is of the moment. If it reached the output, the runs would differ.
bool IsPseudoFile(std::string_view path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
         (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"));
}

class Assumptions {
 public:
  void Add(Kind kind, std::string_view path) {
    if (IsPseudoFile(path)) return;
    const auto on_the_way = [&](const v1::File& step) { files_.emplace(step.path(), step); };
    const v1::File file = Resolve(path, /*follow_last=*/true, on_the_way);
    if (IsMade(file.path())) return;
    if (kind == Kind::kWrite || (kind == Kind::kMakeFolder && file.kind() == v1::File::ABSENT)) {
      made_.insert(AbsolutePath(file.path(), "/"));
      // It needs the folder, whatever lay in it before.
      on_the_way(Resolve(DirectoryName(file.path()), /*follow_last=*/true, on_the_way));
      return;
    }
    files_.emplace(file.path(), file);
    if (kind == Kind::kRead) read_.insert(file.path());
  }

  void MoveTo(std::string_view temporary_folder, absl::Time start, v1::CompileResult& result) && {
    for (auto& [path, file] : files_) {
      // A tool looks at an old output only to replace it, and lists temporary files to remove them.
      const bool is_read = read_.contains(path) && path != temporary_folder;
      if (IsPseudoFile(path) || (!is_read && IsMade(path))) continue;
      if (is_read && file.kind() != v1::File::ABSENT && file.kind() != v1::File::LINK) {
        struct stat info{};
        // A file that nobody here may read was no input.
        if (!AddContent(file).ok()) file = Examine(path);
        if (lstat(path.c_str(), &info) != 0 || absl::TimeFromTimespec(info.st_ctim) >= start)
          result.set_uncacheable(ValidUtf8(absl::StrCat(path, " changed during the compile")));
      }
      if (!file.has_content()) file.clear_modified();
      *result.add_assumed() = std::move(file);
    }
  }

 private:
  bool IsMade(std::string_view path) const {
    const std::string plain = AbsolutePath(path, "/");
    for (std::string_view at = plain; at.size() > 1; at = DirectoryName(at)) {
      if (made_.contains(at)) return true;
    }
    return false;
  }

  std::map<std::string, v1::File> files_;
  std::set<std::string, std::less<>> read_;
  std::set<std::string, std::less<>> made_;
};

}  // namespace

void AddAssumptions(std::string_view log, std::string_view temporary_folder, absl::Time start,
                    v1::CompileResult& result) {
  Assumptions assumptions;
  bool whole = false;
  bool unseen = false;
  for (const std::string_view record : absl::StrSplit(log, '\0', absl::SkipEmpty())) {
    const auto kind = static_cast<Kind>(record[0]);
    whole = kind == Kind::kEnd;
    unseen = unseen || kind == Kind::kUnseen;
    if (record.size() > 1) assumptions.Add(kind, record.substr(1));
  }
  std::move(assumptions).MoveTo(temporary_folder, start, result);
  if (unseen)
    result.set_uncacheable("it asked another process, or some of its reads were not seen");
  if (!whole) result.set_uncacheable("its reads could not be traced, since ptrace is not allowed");
  result.set_incomplete(!result.uncacheable().empty());
}

std::set<std::string> EscapedFiles(std::string_view log, absl::Time start,
                                   absl::FunctionRef<bool(std::string_view)> is_private) {
  // The log has attempts that failed too. Some file systems count in whole seconds.
  const absl::Time earliest = start - absl::Seconds(1);
  std::set<std::string> paths;
  for (const std::string_view record : absl::StrSplit(log, '\0', absl::SkipEmpty())) {
    if (static_cast<Kind>(record[0]) != Kind::kWrite || IsPseudoFile(record.substr(1))) continue;
    std::error_code error;
    const std::string path = std::filesystem::canonical(record.substr(1), error);
    struct stat info{};
    if (!error && !is_private(path) && stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) &&
        absl::TimeFromTimespec(info.st_ctim) >= earliest)
      paths.insert(path);
  }
  return paths;
}

}  // namespace lockstep
