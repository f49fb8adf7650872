#include "client/transport/git.h"

#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace lockstep::client {
namespace {

bool IsInCheckout(const std::string& folder) {
  return access((CheckoutAround(folder) + "/.git").c_str(), F_OK) == 0;
}

absl::StatusOr<std::string> Git(const std::string& folder, std::span<const std::string> environment,
                                std::vector<std::string> words) {
  std::string program;
  std::vector<std::string> variables;
  for (const std::string& variable : environment) {
    if (variable.starts_with("PATH=")) program = FindProgram("git", variable.substr(5), folder);
    // Inside a git hook, GIT_DIR and the like point at the hook's own checkout, so they are
    // dropped.
    if (!variable.starts_with("GIT_") || variable.starts_with("GIT_CONFIG"))
      variables.push_back(variable);
  }
  if (program.empty()) return absl::NotFoundError("there is no git on PATH");
  words.insert(words.begin(), {program, "-C", folder, "-c", "core.fsmonitor=false"});
  return CaptureOutput(words, variables);
}

}  // namespace

std::string RepositoryName(std::string_view url) {
  url = absl::StripAsciiWhitespace(url);
  const size_t scheme = url.find("://");
  if (scheme != std::string::npos) url.remove_prefix(scheme + 3);
  if (const size_t at = url.rfind('@'); at != std::string::npos && !url.starts_with('/'))
    url.remove_prefix(at + 1);
  std::string name(absl::StripSuffix(absl::StripSuffix(url.substr(0, url.find('?')), "/"), ".git"));
  // As in git@host:path.
  if (const size_t colon = name.find(':'); scheme == std::string::npos && colon < name.find('/'))
    name[colon] = '/';
  return ValidUtf8(name);
}

void CompleteOrigin(const std::string& directory, std::span<const std::string> environment,
                    v1::Origin& origin) {
  if (!IsInCheckout(directory)) return;
  const std::vector<std::string> head = absl::StrSplit(
      Git(directory, environment, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"}).value_or(""),
      '\n');
  if (origin.commit().empty() && !head[0].empty()) {
    // With uncommitted changes the commit gets "-dirty", so that the check is not taken for a check
    // of the commit itself.
    const bool is_clean =
        Git(directory, environment,
            {"--no-optional-locks", "status", "--porcelain", "--untracked-files=no"})
            .value_or("?")
            .empty();
    origin.set_commit(ValidUtf8(head[0]) + (is_clean ? "" : "-dirty"));
  }
  if (origin.branch().empty() && head.size() > 1 && head[1] != "HEAD")
    origin.set_branch(ValidUtf8(head[1]));
  if (origin.repository().empty())
    origin.set_repository(
        RepositoryName(Git(directory, environment, {"config", "remote.origin.url"}).value_or("")));
}

absl::StatusOr<std::set<std::string>> IgnoredPaths(const std::string& folder,
                                                   std::span<const std::string> environment) {
  std::vector<std::string> words = {"ls-files",           "-z",         "--others", "--ignored",
                                    "--exclude-standard", "--directory"};
  std::error_code error;
  const std::string empty =
      std::filesystem::temp_directory_path(error) / ("lockstep-git-" + RandomHex(8));
  const absl::Cleanup remove = [&] { RemoveTree(empty); };
  // Outside a checkout, an empty temporary repository lets git apply the .gitignore files.
  if (!IsInCheckout(folder)) {
    RETURN_IF_ERROR(
        Git(folder, environment, {"init", "--quiet", "--bare", "--template=", empty}).status());
    words.insert(words.begin(), {"--git-dir=" + empty, "--work-tree=."});
  }
  ASSIGN_OR_RETURN(const std::string listing, Git(folder, environment, std::move(words)));
  std::set<std::string> paths;
  for (const std::string_view name : absl::StrSplit(listing, '\0', absl::SkipEmpty()))
    paths.insert(AbsolutePath(name, folder));
  return paths;
}

}  // namespace lockstep::client
