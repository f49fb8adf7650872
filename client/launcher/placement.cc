#include "client/launcher/placement.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "catalog/catalog.h"
#include "proto/compile_command.h"
#include "proto/files.h"

namespace lockstep::client {
namespace {

bool IsCache(std::string_view path) {
  return AnyProbeLists(&Manifest::compiler_caches, BaseName(path));
}

// Whether the program is a script outside the system's folders. Such a wrapper is uploaded like a
// source file.
bool IsOwnScript(const std::string& program) {
  char start[2] = {};
  const UniqueFd file(open(program.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string real = RealPath(program);
  return read(file.get(), start, 2) == 2 && std::string_view(start, 2) == "#!" &&
         std::ranges::none_of(std::array{"/usr", "/bin", "/opt"},
                              [&](const char* system) { return IsWithin(real, system); });
}

}  // namespace

std::vector<std::string> WithoutCompilerCache(std::span<const std::string> command,
                                              const std::string& search_path,
                                              const std::string& directory) {
  while (command.size() > 1 && IsCache(command[0]) && !command[1].starts_with('-'))
    command = command.subspan(1);
  std::vector<std::string> words(command.begin(), command.end());
  if (words.empty() || IsCache(words[0]) ||
      !IsCache(RealPath(FindProgram(words[0], search_path, directory))))
    return words;
  for (const std::string_view folder : absl::StrSplit(search_path, ':')) {
    std::string next = FindProgram(BaseName(words[0]), folder, directory);
    if (next.empty() || IsCache(RealPath(next))) continue;
    words[0] = std::move(next);
    break;
  }
  return words;
}

std::string WhyCacheIsNeeded(const std::string& program, std::span<const std::string> environment) {
  const std::string cache = RealPath(program);
  for (const Manifest* probe : Probes()) {
    if (probe->settings_option.empty() || !MatchesAny(probe->compiler_caches, BaseName(cache)))
      continue;
    const std::string command[] = {cache, probe->settings_option};
    const std::string settings = CaptureOutput(command, environment).value_or("");
    for (const std::shared_ptr<const RE2>& setting : probe->rewriting_settings) {
      if (std::string name; RE2::PartialMatch(settings, *setting, &name))
        return absl::StrCat(BaseName(cache), "'s setting ", name, " changes the compile");
    }
  }
  return "";
}

std::string WhyNotRepeatable(const v1::CompileRequest& request) {
  for (const std::string& word : CompileCommand(request).arguments) {
    if (word.starts_with("/dev/") && !IsWithin(word, "/dev/shm"))
      return absl::StrCat("it names ", word);
  }
  return "";
}

bool MustRunLocally(const v1::CompileRequest& request, std::span<const std::string> environment) {
  const auto says_native = [](const std::string& text) {
    return text == "native" || absl::StrContains(text, "=native");
  };
  // A worker's folder would not give new files the permissions that this one's default ACL does.
  const auto has_default_acl = [](const std::string& output) {
    const std::string folder(DirectoryName(output));
    return getxattr(folder.c_str(), "system.posix_acl_default", nullptr, 0) > 0;
  };
  const CompileCommand command(request);
  return std::ranges::any_of(command.arguments, says_native) ||
         std::ranges::any_of(command.outputs, has_default_acl) ||
         std::ranges::any_of(environment, [&](const std::string& variable) {
           const std::string name = variable.substr(0, variable.find('='));
           return AnyProbeLists(&Manifest::local_variables, name) ||
                  (AnyProbeLists(&Manifest::flag_variables, name) && says_native(variable));
         });
}

void PinCompiler(const std::string& compiler, const std::string& search_path,
                 v1::CompileRequest& request) {
  if (compiler.empty() ||
      (!request.in_place() && absl::StrContains(request.command(0), '/') && IsOwnScript(compiler)))
    return;
  request.set_compiler(Fingerprint(compiler));
  for (const Manifest* probe : Probes()) {
    for (const std::string& entry : probe->host_compilers) {
      const std::string pattern = entry.substr(0, entry.find('='));
      const std::string name = entry.substr(pattern.size() + 1);
      if (!MatchesAny({&pattern, 1}, BaseName(compiler))) continue;
      if (const std::string host = FindProgram(name, search_path); !host.empty())
        request.add_helpers(absl::StrCat(name, "=", Fingerprint(host)));
    }
  }
}

bool IsInSample(const v1::CompileRequest& request, double percent) {
  const std::string id = BlobId(absl::StrCat(request.directory(), "\n", request.source(),
                                             absl::StrJoin(request.command(), "\n")));
  return static_cast<double>(std::stoul(id.substr(0, 8), nullptr, 16)) < percent / 100 * 0x1p32;
}

}  // namespace lockstep::client
