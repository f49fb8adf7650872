#include "client/launcher/placement.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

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

// These make a compiler run other programs of this machine, or write further files.
constexpr std::array kLocalVariables = {"GCC_EXEC_PREFIX=",
                                        "COMPILER_PATH=",
                                        "DEPENDENCIES_OUTPUT=",
                                        "SUNPRO_DEPENDENCIES=",
                                        "CCC_OVERRIDE_OPTIONS=",
                                        "OMPI_CC=",
                                        "OMPI_CXX=",
                                        "MPICH_CC=",
                                        "MPICH_CXX=",
                                        "PE_ENV="};

std::string RealPath(const std::string& path) {
  std::error_code error;
  return std::filesystem::canonical(path, error);
}

bool IsCache(std::string_view path) {
  return BaseName(path) == "ccache" || BaseName(path) == "sccache";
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
  return std::ranges::any_of(CompileCommand(request).arguments, says_native) ||
         std::ranges::any_of(environment, [&](const std::string& variable) {
           return (AnyProbeLists(&Manifest::flag_variables,
                                 variable.substr(0, variable.find('='))) &&
                   says_native(variable)) ||
                  std::ranges::any_of(kLocalVariables,
                                      [&](const char* name) { return variable.starts_with(name); });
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
