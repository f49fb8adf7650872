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

// Older headers do not compile with a clang that knows today's GPUs.
constexpr int kOldestHip = 6;

absl::Status Missing(std::string_view what, std::string_view command) {
  return absl::NotFoundError(absl::StrCat(what, "; install it with: ", command));
}

struct HipHeaders {
  std::string prefix;
  int major = 0;
  int minor = 0;
};

// The first prefix with headers that are new enough.
absl::StatusOr<HipHeaders> FindHipHeaders(std::span<const std::string> prefixes) {
  std::string too_old;
  for (const std::string& prefix : prefixes) {
    HipHeaders headers{prefix};
    static const LazyRE2 kVersion = {
        R"(HIP_VERSION_MAJOR (\d+)\s+#define HIP_VERSION_MINOR (\d+))"};
    if (!prefix.starts_with('/') ||
        !RE2::PartialMatch(ReadFile(prefix + "/include/hip/hip_version.h").value_or(""), *kVersion,
                           &headers.major, &headers.minor))
      continue;
    if (headers.major >= kOldestHip) return headers;
    too_old = absl::StrCat("HIP ", headers.major, ".", headers.minor, " in ", prefix,
                           " is too old, and ");
  }
  return absl::NotFoundError(absl::StrCat(
      too_old, "there are no headers of HIP ", kOldestHip,
      " or later under ROCM_PATH, /opt/rocm or a prefix on PATH; get them with: ", kFetchCommand));
}

// The first folder that holds `file`. Empty if none does.
std::string FolderWith(std::span<const std::string> folders, std::string_view file) {
  const auto found = std::ranges::find_if(folders, [&](const std::string& folder) {
    return folder.starts_with('/') && access(absl::StrCat(folder, "/", file).c_str(), R_OK) == 0;
  });
  return found != folders.end() ? *found : "";
}

}  // namespace

std::string CondaInstall(std::string_view package) {
  return absl::StrCat("conda install -c conda-forge ", package);
}

std::string FetchedPrefix(const Variables& variables) {
  for (const auto& [name, below] : {std::pair("XDG_DATA_HOME", ""), {"HOME", "/.local/share"}}) {
    const auto found = variables.find(name);
    if (found != variables.end() && found->second.starts_with('/'))
      return absl::StrCat(found->second, below, "/lockstep/toolchains");
  }
  return "";
}

std::string PathWithFetchedTools(const Variables& variables) {
  const auto found = variables.find("PATH");
  std::string path = found != variables.end() ? found->second : "/bin:/usr/bin";
  // The script writes this file last.
  const std::string prefix = FetchedPrefix(variables);
  if (!prefix.empty() && access((prefix + "/complete").c_str(), F_OK) == 0)
    absl::StrAppend(&path, ":", prefix, "/bin");
  return path;
}

std::string Toolchain::Variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found != variables_.end() ? found->second : "";
}

absl::StatusOr<std::string> Toolchain::Program(std::string_view name,
                                               std::string_view package) const {
  if (!FindProgram(name, Variable("PATH")).empty()) return std::string(name);
  return Missing(absl::StrCat("there is no ", name, " on PATH"),
                 absl::StrCat(CondaInstall(package), ", or ", kFetchCommand));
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

std::vector<std::string> Toolchain::RocmPrefixes(const std::string& clang) const {
  std::vector<std::string> prefixes;
  // ROCm has its clang in bin, llvm/bin and lib/llvm/bin, and links to it from /usr/bin.
  const auto add_around = [&](const std::string& program) {
    std::error_code error;
    std::filesystem::path folder = std::filesystem::canonical(program, error).parent_path();
    for (int up = 0; up < 3 && !error; ++up) prefixes.push_back(folder = folder.parent_path());
  };
  add_around(clang);
  prefixes.insert(prefixes.end(), {Variable("ROCM_PATH"), Variable("HIP_PATH")});
  add_around(FindProgram("amdclang++", Variable("PATH")));
  prefixes.emplace_back("/opt/rocm");
  for (const std::string_view folder : absl::StrSplit(Variable("PATH"), ':')) {
    if (BaseName(folder) != "bin") continue;
    // fetch_toolchains.py puts the headers in opt/rocm, where no package of conda's owns files.
    prefixes.emplace_back(DirectoryName(folder));
    prefixes.push_back(absl::StrCat(DirectoryName(folder), "/opt/rocm"));
  }
  return prefixes;
}

std::string Toolchain::Hipify() const {
  std::string path = Variable("PATH");
  for (const std::string& prefix : RocmPrefixes("")) {
    if (prefix.starts_with('/')) absl::StrAppend(&path, ":", prefix, "/bin");
  }
  return FindProgram("hipify-perl", path);
}

absl::StatusOr<std::vector<std::string>> Toolchain::HipCompiler(const std::string& clang) const {
  std::vector<std::string> prefixes = RocmPrefixes(clang);
  ASSIGN_OR_RETURN(const HipHeaders headers, FindHipHeaders(prefixes));
  const std::string& prefix = headers.prefix;
  prefixes.insert(prefixes.begin(), prefix);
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
        absl::StrCat(CondaInstall("rocm-device-libs"), ", or ", kFetchCommand));
  }
  std::vector command = {clang, "--rocm-path=" + prefix,
                         absl::StrCat("--hip-version=", headers.major, ".", headers.minor, ".0"),
                         "--rocm-device-lib-path=" + libraries};
  // clang looks under --rocm-path last, so a system's own, older HIP would hide these headers.
  if (prefix != "/usr") command.push_back(absl::StrCat("-isystem", prefix, "/include"));
  for (const char* own : {"/llvm/bin/clang", "/lib/llvm/bin/clang", "/bin/amdclang++"}) {
    if (access((prefix + own).c_str(), X_OK) != 0) continue;
    if (clang.empty()) command[0] = prefix + own;
    return command;
  }
  if (clang.empty()) {
    ASSIGN_OR_RETURN(command[0], Newest("clang", "clangxx"));
  }
  // Without -B, clang takes the first lld on PATH, however old.
  ASSIGN_OR_RETURN(const std::string lld, Linker());
  command.push_back(absl::StrCat("-B", DirectoryName(lld)));
  return command;
}

}  // namespace lockstep::engine
