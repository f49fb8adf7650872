#include "client/transport/tree.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/transport/git.h"

namespace lockstep::client {
namespace {

// The ids of a file's chunks have to fit into one piece of the tree's list.
constexpr uint64_t kLargestFile = uint64_t{15} << 30;
constexpr std::string_view kHowToShrink =
    "; have git ignore what the build does not need, or see --root";

absl::Status Interrupted() { return absl::CancelledError("the upload was interrupted"); }

struct Glob {
  // Whether it matches the path, or a folder above it.
  bool Matches(const std::string& path) const {
    const std::string relative = std::filesystem::path(path).lexically_relative(folder);
    const int flags = FNM_LEADING_DIR | (absl::StrContains(pattern, "**") ? 0 : FNM_PATHNAME);
    return IsWithin(path, folder) &&
           (pattern.empty() || fnmatch(absl::StrReplaceAll(pattern, {{"**/", "*"}}).c_str(),
                                       relative.c_str(), flags) == 0);
  }

  std::string written;
  // The absolute folder before the first component with a wildcard, and the rest of the glob.
  std::string folder;
  std::string pattern;
  bool matched = false;
};

Glob ParseGlob(const std::string& written, const std::string& directory) {
  const size_t wildcard = written.find_first_of("*?[");
  const size_t split =
      wildcard == std::string::npos ? written.size() : written.rfind('/', wildcard) + 1;
  std::string pattern = written.substr(split);
  while (pattern.ends_with('/')) pattern.pop_back();
  return {written, AbsolutePath(written.substr(0, split), directory), pattern};
}

class TreeReader {
 public:
  TreeReader(const std::string& root, const std::string& directory,
             std::span<const std::string> environment, const v1::TreeLimits& limits,
             const std::atomic<bool>& interrupted)
      : root_(root),
        directory_(directory),
        environment_(environment),
        limits_(limits),
        interrupted_(interrupted) {}

  absl::StatusOr<Tree> Read(std::span<const std::string> inputs) && {
    for (const std::string& input : inputs) globs_.push_back(ParseGlob(input, directory_));
    for (const std::string& variable : environment_) {
      if (!variable.starts_with("LOCKSTEP_TOKEN_FILE=")) continue;
      std::error_code error;
      token_file_ =
          std::filesystem::canonical(variable.substr(variable.find('=') + 1), error).string();
    }
    AddFolder(root_);
    RETURN_IF_ERROR(Walk(root_, /*is_ignored=*/false, /*is_known=*/false));
    AddFolder(directory_);
    for (const Glob& glob : globs_) {
      if (glob.matched) continue;
      return absl::InvalidArgumentError(absl::StrCat("--input ", glob.written,
                                                     IsWithin(glob.folder, root_)
                                                         ? " matches nothing"
                                                         : " lies outside the tree: see --root"));
    }
    if (!links_out_.empty()) {
      tree_.warnings.push_back(absl::StrCat("not sent: ", Counted(links_out_.size(), "link"),
                                            " that may lead out of the tree, such as ",
                                            links_out_[0]));
    }
    for (v1::File& file : tree_.files) {
      if (file.kind() == v1::File::REGULAR) RETURN_IF_ERROR(HashContent(file));
    }
    return std::move(tree_);
  }

 private:
  absl::Status CountAgainstLimits(const v1::File& file) {
    std::string excess;
    if (file.size() > kLargestFile) {
      excess = absl::StrCat("a file of at most ", SizeText(kLargestFile), ", and ", file.path(),
                            " has ", SizeText(file.size()));
    } else if ((bytes_ += file.size()) > limits_.bytes()) {
      excess = absl::StrCat("a tree of at most ", SizeText(limits_.bytes()), ", which ",
                            file.path(), " exceeds");
    } else if (std::cmp_greater_equal(tree_.files.size(), limits_.files())) {
      excess = absl::StrCat("a tree of at most ", limits_.files(), " files");
    }
    return excess.empty() ? absl::OkStatus()
                          : absl::InvalidArgumentError(
                                absl::StrCat("this server accepts ", excess, kHowToShrink));
  }

  // Unlike AddContent, this can be interrupted in the middle of a large file.
  absl::Status HashContent(v1::File& file) const {
    file.set_has_content(true);
    file.clear_size();
    return ReadChunks(file.path(), [&](std::string_view chunk) {
      file.add_chunks(BlobId(chunk));
      file.set_size(file.size() + chunk.size());
      return interrupted_ ? Interrupted() : absl::OkStatus();
    });
  }

  void AddFolder(const std::string& path) {
    if (path == "/" || !folders_.insert(path).second) return;
    AddFolder(std::string(DirectoryName(path)));
    *tree_.files.Add() = Examine(path);
  }

  // `is_known` means that git has already listed the ignored paths below this folder.
  absl::Status Walk(const std::string& folder, bool is_ignored, bool is_known) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(folder));
    const auto has = [&](const char* name) { return std::ranges::binary_search(names, name); };
    // Outside a checkout, a tree with no .gitignore needs no git.
    if (!is_ignored &&
        (has(".git") || (!is_known && (has(".gitignore") || CheckoutAround(folder) != folder)))) {
      absl::StatusOr<std::set<std::string>> ignored = IgnoredPaths(folder, environment_);
      if (!ignored.ok()) {
        return absl::FailedPreconditionError(absl::StrCat(
            "cannot tell which files of ", folder, " to leave out: ", ignored.status().message()));
      }
      // The folder itself is wanted, even if the checkout around it ignores it.
      ignored->erase(folder);
      ignored_.merge(*ignored);
      is_known = true;
    }
    for (const std::string& name : names) {
      const std::string path = absl::StrCat(folder, "/", name);
      RETURN_IF_ERROR(Visit(path, is_ignored || name == ".git" || ignored_.contains(path),
                            is_ignored, is_known));
    }
    return absl::OkStatus();
  }

  absl::Status Visit(const std::string& path, bool is_ignored, bool folder_is_ignored,
                     bool is_known) {
    if (interrupted_) return Interrupted();
    if (path == token_file_) return absl::OkStatus();
    bool is_wanted = !is_ignored;
    bool leads_on = false;
    for (Glob& glob : globs_) {
      if (glob.Matches(path)) is_wanted = glob.matched = true;
      leads_on = leads_on || IsWithin(glob.folder, path) || IsWithin(path, glob.folder);
    }
    v1::File file = Examine(path);
    if (file.kind() == v1::File::FOLDER) {
      if (is_wanted || (!folder_is_ignored && BaseName(path) != ".git")) AddFolder(path);
      if (!is_wanted && !leads_on && IsWithin(directory_, path))
        tree_.warnings.push_back(
            absl::StrCat("git ignores ", path, ", so it is sent empty; --input . adds its files"));
      return is_wanted || leads_on ? Walk(path, is_ignored, is_known) : absl::OkStatus();
    }
    if (!is_wanted || file.kind() == v1::File::ABSENT) return absl::OkStatus();
    if (file.kind() == v1::File::LINK && !StaysWithin(file, root_)) {
      links_out_.push_back(path);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(CountAgainstLimits(file));
    file.clear_stamp();
    AddFolder(std::string(DirectoryName(path)));
    *tree_.files.Add() = std::move(file);
    return absl::OkStatus();
  }

  const std::string& root_;
  const std::string& directory_;
  const std::span<const std::string> environment_;
  const v1::TreeLimits& limits_;
  const std::atomic<bool>& interrupted_;
  uint64_t bytes_ = 0;
  // The real path of LOCKSTEP_TOKEN_FILE. It is never uploaded, even if a glob matches it, because
  // anyone who may read checks could then read the token.
  std::string token_file_;
  std::vector<Glob> globs_;
  std::set<std::string> ignored_;
  std::set<std::string> folders_;
  std::vector<std::string> links_out_;
  Tree tree_;
};

}  // namespace

absl::StatusOr<Tree> ReadTree(const Endpoint& server, const std::string& root,
                              const std::string& directory, std::span<const std::string> inputs,
                              std::span<const std::string> environment,
                              const std::atomic<bool>& interrupted) {
  absl::StatusOr<v1::TreeLimits> limits =
      server.Call(&v1::CheckService::Stub::GetTreeLimits, v1::Empty());
  // A server that does not state its limits still enforces them, after the upload.
  if (absl::IsUnimplemented(limits.status())) {
    limits.emplace().set_bytes(UINT64_MAX);
    limits->set_files(UINT64_MAX);
  }
  RETURN_IF_ERROR(limits.status());
  return TreeReader(root, directory, environment, *limits, interrupted).Read(inputs);
}

}  // namespace lockstep::client
