#include "compiler_core/workflows/check/host.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "compiler_core/judge/units.h"
#include "compiler_core/run/moved_tree.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

// These variables change what compilers do, and hold no secrets. The only others that are stored
// are those that a probe names.
constexpr auto kRecordedVariables =
    std::to_array<std::string_view>({"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS",
                                     "CPATH", "LANG", "LC_ALL", "TZ", "SOURCE_DATE_EPOCH"});
constexpr size_t kMostTools = 200;
constexpr size_t kMostInputs = 1000;
constexpr uintmax_t kLargestInput = 16 << 20;
constexpr off_t kSampleBytes = 64 << 10;

std::string ReadPart(const UniqueFd& file, off_t start) {
  std::string bytes(kSampleBytes, '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), start), 0));
  return bytes;
}

std::string FindIn(const std::string& path, const char* pattern) {
  std::string found;
  RE2::PartialMatch(ReadPart(UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)), 0), pattern,
                    &found);
  return found;
}

// Returns a program's real path and a digest. Compilers are large, so the digest covers only the
// size, the start, which has the build id, and the end, which has the size of each section.
std::string DescribeFile(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  const UniqueFd file(open(real.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return path;
  const off_t size = lseek(file.get(), 0, SEEK_END);
  const std::string sample = absl::StrCat(size, ReadPart(file, 0),
                                          ReadPart(file, std::max<off_t>(size - kSampleBytes, 0)));
  return absl::StrFormat("%s %016x", real, DigestContent(sample).low);
}

void RecordMachine(const Variables& variables, v1::Check& check) {
  const auto record = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) (*check.mutable_host())[name] = ValidUtf8(value);
  };
  utsname system{};
  uname(&system);
  record("name", system.nodename);
  record("kernel", system.release);
  record("architecture", system.machine);
  record("libc", gnu_get_libc_version());
  record("system", FindIn("/etc/os-release", R"re(PRETTY_NAME="?([^"\n]*))re"));
  record("cpu", FindIn("/proc/cpuinfo", R"(model name\s*: (.*))"));
  constexpr std::string_view kNvidia = "/proc/driver/nvidia";
  record("gpu driver", FindIn(absl::StrCat(kNvidia, "/version"), R"( (\d+\.\d+(?:\.\d+)?) )"));
  const std::string gpus = absl::StrCat(kNvidia, "/gpus/");
  if (const auto names = ListDirectory(gpus); names.ok() && !names->empty())
    record("gpu", FindIn(absl::StrCat(gpus, names->front(), "/information"), R"(Model:\s*(.*))"));
  std::vector<std::string> names = Collect(&Manifest::recorded_variables);
  names.insert(names.end(), kRecordedVariables.begin(), kRecordedVariables.end());
  for (const std::string& name : names) {
    if (const auto found = variables.find(name); found != variables.end())
      record(absl::StrCat("$", name), found->second);
  }
}

}  // namespace

void RecordInputs(const RunTrace& trace, v1::Check& check) {
  std::set<std::string> named;
  for (const Process& process : trace.processes) {
    for (const std::string& argument : process.arguments) {
      std::string path =
          AbsolutePath(ReplacePath(argument, trace.shown_tree, trace.tree), process.directory);
      if (!trace.latest.contains(path) && !IsWithin(path, "/proc") && !IsWithin(path, "/sys") &&
          !IsWithin(path, "/dev"))
        named.insert(std::move(path));
    }
  }
  for (const std::string& path : named) {
    std::error_code error;
    if (std::filesystem::file_size(path, error) > kLargestInput ||
        check.inputs().size() == kMostInputs)
      continue;
    if (const absl::StatusOr<std::string> content = ReadFile(path); content.ok())
      (*check.mutable_inputs())[ValidUtf8(
          path.substr(IsWithin(path, trace.tree) ? trace.tree.size() + 1 : 0))] =
          DigestContent(*content).Hex().data();
  }
}

void RecordHost(const Variables& variables, const RunRecord& run, v1::Check& check) {
  RecordMachine(variables, check);
  std::map<std::string, std::string> tools = run.reports.tools;
  for (auto& [unit, stages] : StagesByUnit(run.trace)) {
    stages.push_back(unit);
    for (const int stage : stages) {
      const Process& process = run.trace.ProcessOf(stage);
      // A program that the run built itself is not part of the toolchain.
      if (!run.trace.latest.contains(process.program) && tools.size() < kMostTools)
        tools.emplace(process.name(), process.program);
    }
  }
  for (const auto& [name, about] : tools)
    (*check.mutable_toolchain())[ValidUtf8(name)] =
        ValidUtf8(about.starts_with('/') ? DescribeFile(about) : about);
}

}  // namespace lockstep::engine
