#include "compiler_core/probes/pipelines/toolchain.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

constexpr int kNewestLlvm = 30;
constexpr int kOldestLlvm = 17;

absl::Status Missing(std::string_view what, std::string_view command) {
  return absl::NotFoundError(absl::StrCat(what, "; install it with: ", command));
}

std::string CondaInstall(std::string_view package) {
  return absl::StrCat("conda install -c conda-forge ", package);
}

// The first folder that holds `file`. Empty if none does.
std::string FolderWith(std::span<const std::string> folders, std::string_view file) {
  const auto found = std::ranges::find_if(folders, [&](const std::string& folder) {
    return folder.starts_with('/') && access(absl::StrCat(folder, "/", file).c_str(), R_OK) == 0;
  });
  return found != folders.end() ? *found : "";
}

}  // namespace

std::string Toolchain::Variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found != variables_.end() ? found->second : "";
}

absl::StatusOr<std::string> Toolchain::Program(std::string_view name,
                                               std::string_view package) const {
  if (!FindProgram(name, Variable("PATH")).empty()) return std::string(name);
  return Missing(absl::StrCat("there is no ", name, " on PATH"), CondaInstall(package));
}

absl::StatusOr<std::string> Toolchain::Newest(std::string_view name,
                                              std::string_view package) const {
  for (int version = kNewestLlvm; version >= kOldestLlvm; --version) {
    if (auto found = Program(absl::StrCat(name, "-", version), package); found.ok()) return found;
  }
  return Program(name, package);
}

absl::StatusOr<std::string> Toolchain::Linker() const {
  const std::string path = Variable("PATH");
  for (int version = kNewestLlvm; version >= kOldestLlvm; --version) {
    for (const std::string_view folder : absl::StrSplit(path, ':')) {
      // A plain ld.lld is taken to have the version of the clang-N in its folder.
      std::string lld = FindProgram(absl::StrCat("ld.lld-", version), folder);
      if (lld.empty()) lld = FindProgram("ld.lld", folder);
      std::error_code error;
      const std::filesystem::path home = std::filesystem::canonical(lld, error).parent_path();
      if (!error && (lld.ends_with(absl::StrCat(version)) ||
                     std::filesystem::exists(home / absl::StrCat("clang-", version), error)))
        return (home / "ld.lld").string();
    }
  }
  RETURN_IF_ERROR(Program("ld.lld", "lld").status());
  return FindProgram("ld.lld", path);
}

std::vector<std::string> Toolchain::RocmPrefixes() const {
  std::vector<std::string> prefixes = {Variable("ROCM_PATH"), Variable("HIP_PATH"), "/opt/rocm"};
  for (const std::string_view folder : absl::StrSplit(Variable("PATH"), ':')) {
    if (BaseName(folder) == "bin") prefixes.emplace_back(DirectoryName(folder));
  }
  return prefixes;
}

absl::StatusOr<std::vector<std::string>> Toolchain::HipCompiler() const {
  constexpr std::string_view kVersionHeader = "include/hip/hip_version.h";
  const std::vector<std::string> prefixes = RocmPrefixes();
  const std::string prefix = FolderWith(prefixes, kVersionHeader);
  std::string major;
  std::string minor;
  if (!RE2::PartialMatch(ReadFile(absl::StrCat(prefix, "/", kVersionHeader)).value_or(""),
                         R"(HIP_VERSION_MAJOR (\d+)\s+#define HIP_VERSION_MINOR (\d+))", &major,
                         &minor)) {
    return Missing("HIP's headers are not under ROCM_PATH, /opt/rocm or a prefix on PATH",
                   "sudo apt-get install libamdhip64-dev");
  }
  std::vector<std::string> folders = {Variable("HIP_DEVICE_LIB_PATH")};
  for (const std::string& each : prefixes) {
    for (const char* below : {"/amdgcn/bitcode", "/lib/amdgcn/bitcode"}) {
      if (!each.empty()) folders.push_back(each + below);
    }
  }
  const std::string libraries = FolderWith(folders, "ocml.bc");
  if (libraries.empty()) {
    return Missing(
        "ROCm's device libraries are not in HIP_DEVICE_LIB_PATH, ROCM_PATH, /opt/rocm or a prefix "
        "on PATH",
        CondaInstall("rocm-device-libs"));
  }
  std::vector command = {prefix + "/llvm/bin/clang", "--rocm-path=" + prefix,
                         absl::StrCat("--hip-version=", major, ".", minor, ".0"),
                         "--rocm-device-lib-path=" + libraries};
  if (access(command[0].c_str(), X_OK) == 0) return command;
  ASSIGN_OR_RETURN(command[0], Newest("clang", "clangxx"));
  // Without -B, clang takes the first lld on PATH, however old.
  ASSIGN_OR_RETURN(const std::string lld, Linker());
  command.push_back(absl::StrCat("-B", DirectoryName(lld)));
  return command;
}

}  // namespace lockstep::engine
