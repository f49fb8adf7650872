#include "ci/dace_determinism/cache.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "re2/re2.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep::ci::dace_determinism {
namespace {

namespace fs = std::filesystem;

absl::Status ListSources(const std::string& root, const std::string& folder, Listing& listing) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(root + "/" + folder));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(root, "/", folder, name);
    std::error_code error;
    if (fs::is_directory(path, error)) {
      listing[folder + name + "/"];
      if (!fs::is_symlink(path, error))
        RETURN_IF_ERROR(ListSources(root, folder + name + "/", listing));
    } else if (fs::is_regular_file(path, error)) {
      ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
      const XXH128_hash_t hash = XXH3_128bits(content.data(), content.size());
      listing[folder + name] = {absl::StrCat(hash.high64, ".", hash.low64),
                                [path] { return ReadFile(path); }};
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Listing> ListCache(const std::string& root) {
  Listing listing;
  std::error_code error;
  if (!fs::is_directory(root, error)) return listing;
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(root));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(root, "/", name);
    if (fs::is_directory(path, error)) listing[name + "/"];
    if (fs::is_directory(path + "/src", error))
      RETURN_IF_ERROR(ListSources(root, name + "/src/", listing));
  }
  return listing;
}

absl::StatusOr<Cache> ReadCache(const Listing& listing, const std::string& pattern) {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  const RE2 folder_name(pattern, options);
  if (!folder_name.ok() || !folder_name.NamedCapturingGroups().contains("name")) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot use GT4Py's folder pattern ", pattern, ": ",
                     folder_name.ok() ? "it has no group 'name'" : folder_name.error()));
  }
  std::vector<std::string_view> groups(folder_name.NamedCapturingGroups().at("name") + 1);
  std::map<std::string, std::pair<std::string, Program>> folders;
  for (const auto& [path, source] : listing) {
    const std::vector<std::string_view> parts = absl::StrSplit(path, '/');
    if (!folder_name.Match(parts[0], 0, parts[0].size(), RE2::ANCHOR_BOTH, groups.data(),
                           static_cast<int>(groups.size()))) {
      continue;
    }
    auto& [name, program] = folders[std::string(parts[0])];
    name = groups.back();
    if (parts.size() > 3 && parts[2] != "cpu" && parts[2] != "cuda") {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown back end '", parts[2], "' in ", parts[0],
                       "/src: only cpu and cuda (with cuda/hip) are known"));
    }
    if (!path.ends_with('/')) program[path.substr(parts[0].size() + 1)] = source;
  }
  Cache cache{.folders = folders.size()};
  for (auto& [folder, entry] : folders) {
    if (!entry.second.empty()) cache.programs_by_name.insert(std::move(entry));
  }
  return cache;
}

absl::StatusOr<std::string> FetchPattern(const std::string& python,
                                         std::span<const std::string> environment) {
  const std::string command[] = {
      python, "-B", "-c",
      "from gt4py.next.otf.compilation import cache; print(cache.CACHE_FOLDER_NAME_PATTERN)"};
  const absl::StatusOr<std::string> output = CaptureOutput(command, environment);
  if (!output.ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        python, " has no GT4Py with a CACHE_FOLDER_NAME_PATTERN; name another with --python"));
  }
  std::string pattern(absl::StripAsciiWhitespace(*output));
  RETURN_IF_ERROR(ReadCache({}, pattern).status());
  return pattern;
}

}  // namespace lockstep::ci::dace_determinism
