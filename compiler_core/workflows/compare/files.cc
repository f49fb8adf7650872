// Compares two files, or two folders entry by entry. binary/ describes each difference.

#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/binary/arrays.h"
#include "compiler_core/binary/difference.h"
#include "compiler_core/engine.h"
#include "compiler_core/run/supervised.h"
#include "compiler_core/trace/content_digest.h"

namespace lockstep::engine {
namespace {

using Pair = std::array<std::string, 2>;

constexpr uint64_t kLargestOpenedFile = uint64_t{2} << 30;

absl::StatusOr<ContentDigest> DigestOf(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  ContentDigest digest;
  if (!file.valid() || !DigestFile(file.get(), {}, &digest)) return FileError("read", path);
  return digest;
}

class PathComparer {
 public:
  PathComparer(uint64_t ulp, binary::DifferenceOptions options, v1::Comparison& result)
      : ulp_(ulp), options_(std::move(options)), result_(result) {}

  // `name` is the path below the two that the user gave. It is empty for those two themselves, and
  // only there are links followed.
  absl::Status Compare(const Pair& paths, const std::string& name) {
    std::array<struct stat, 2> infos{};
    for (const int side : {0, 1}) {
      if ((name.empty() ? stat : lstat)(paths[side].c_str(), &infos[side]) == 0) continue;
      if (name.empty() || errno != ENOENT) return FileError("read", paths[side]);
      return Add(name, side == 0 ? "only the second has it" : "only the first has it");
    }
    const mode_t type = infos[0].st_mode & S_IFMT;
    if (name.empty() &&
        (type != (infos[1].st_mode & S_IFMT) || (type != S_IFDIR && type != S_IFREG)))
      return absl::InvalidArgumentError("give two plain files or two folders");
    if (type != (infos[1].st_mode & S_IFMT)) return Add(name, "it is another type of file");
    if (type == S_IFDIR) return CompareFolders(paths, name);
    result_.set_outputs_compared(result_.outputs_compared() + 1);
    if (type == S_IFLNK) {
      std::error_code error;
      const Pair targets = {std::filesystem::read_symlink(paths[0], error),
                            std::filesystem::read_symlink(paths[1], error)};
      if (targets[0] != targets[1])
        return Add(name, absl::StrCat("link  ", targets[0], " | ", targets[1]));
    }
    if (type != S_IFREG) return absl::OkStatus();
    if (!name.empty() && ((infos[0].st_mode ^ infos[1].st_mode) & S_IXUSR) != 0)
      RETURN_IF_ERROR(Add(name, "only one may be executed"));
    return CompareFiles(paths, name.empty() ? std::string(BaseName(paths[1])) : name);
  }

 private:
  absl::Status CompareFolders(const Pair& paths, const std::string& name) {
    std::set<std::string> entries;
    for (const std::string& path : paths) {
      ASSIGN_OR_RETURN(const std::vector<std::string> own, ListDirectory(path));
      entries.insert(own.begin(), own.end());
    }
    for (const std::string& entry : entries)
      RETURN_IF_ERROR(Compare({paths[0] + "/" + entry, paths[1] + "/" + entry},
                              name.empty() ? entry : name + "/" + entry));
    return absl::OkStatus();
  }

  absl::Status CompareFiles(const Pair& paths, const std::string& name) {
    ASSIGN_OR_RETURN(const ContentDigest one, DigestOf(paths[0]));
    ASSIGN_OR_RETURN(const ContentDigest other, DigestOf(paths[1]));
    if (one.SameBytes(other)) return absl::OkStatus();
    if (std::max(one.size, other.size) > kLargestOpenedFile)
      return Add(name, "its bytes differ; a file of over 2 GiB is not opened");
    ASSIGN_OR_RETURN(const std::string first, ReadFile(paths[0]));
    ASSIGN_OR_RETURN(const std::string second, ReadFile(paths[1]));
    if (const auto arrays =
            binary::IsArrayName(name) ? binary::CompareArrays(first, second) : std::nullopt;
        arrays && arrays->IsWithin(ulp_)) {
      result_.add_notes(ValidUtf8(absl::StrCat(name, " is within --ulp ", ulp_)));
      return absl::OkStatus();
    }
    const std::vector<std::string> lines =
        binary::DescribeDifference(first, second, options_).summary;
    for (const std::string& line : lines) RETURN_IF_ERROR(Add(name, line));
    return lines.empty() ? Add(name, "its bytes differ") : absl::OkStatus();
  }

  absl::Status Add(const std::string& name, const std::string& difference) {
    v1::Comparison::Output& output = *result_.add_outputs();
    output.set_path(ValidUtf8(name));
    output.set_difference(ValidUtf8(difference));
    return absl::OkStatus();
  }

  const uint64_t ulp_;
  const binary::DifferenceOptions options_;
  v1::Comparison& result_;
};

}  // namespace

absl::StatusOr<v1::Comparison> ComparePaths(const std::string& first, const std::string& second,
                                            uint64_t ulp, const std::string& search_path) {
  ASSIGN_OR_RETURN(const RuntimeFiles runtime, RuntimeFiles::Locate());
  const binary::DifferenceOptions options{.search_path = search_path,
                                          .runtime_folder = runtime.folder,
                                          .every_part = true,
                                          .time_limit = std::chrono::minutes(5)};
  v1::Comparison result;
  RETURN_IF_ERROR(PathComparer(ulp, options, result).Compare({first, second}, ""));
  std::set<std::string_view> differing;
  for (const v1::Comparison::Output& output : result.outputs()) differing.insert(output.path());
  if (differing.empty() && result.outputs_compared() == 0)
    return absl::FailedPreconditionError("the folders hold no file to compare");
  result.set_agree(differing.empty());
  result.set_summary(result.agree()
                         ? "both have the same " + Counted(result.outputs_compared(), "file")
                         : "they differ in " + Counted(differing.size(), "file"));
  return result;
}

}  // namespace lockstep::engine
