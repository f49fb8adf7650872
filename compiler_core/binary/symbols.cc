#include "compiler_core/binary/symbols.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/runtime_files.h"
#include "base/subprocess.h"
#include "compiler_core/binary/filter.h"

namespace lockstep::engine::binary {
namespace {

constexpr std::chrono::seconds kTimeLimit(60);

// The first word that a package manager prints. Empty if it is not installed, or fails.
std::string Ask(std::vector<std::string> command) {
  command[0] = FindProgram(command[0], "/usr/bin:/bin");
  const std::string answer = CaptureOutput(command).value_or("");
  return answer.substr(0, answer.find_first_of(":, \n"));
}

}  // namespace

CodePlaces Symbolize(const std::string& module, std::span<const uint64_t> offsets) {
  CodePlaces places;
  const absl::StatusOr<RuntimeFiles> runtime = RuntimeFiles::Locate();
  if (!runtime.ok()) return places;
  std::vector<std::string> command = {runtime->folder + "/lockstep-describe", "--places", module};
  for (const uint64_t offset : offsets) command.push_back(absl::StrCat(offset));
  const std::string answer = RunFilter(std::move(command), {}, "", kTimeLimit).value_or("");
  for (const std::string_view line : absl::StrSplit(answer, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits('\t', 3));
    uint64_t offset = 0;
    int number = 0;
    if (fields.size() == 4 && absl::SimpleAtoi(fields[0], &offset) &&
        absl::SimpleAtoi(fields[2], &number))
      places[offset].push_back({fields[1], number, fields[3]});
  }
  return places;
}

std::string WhereToGetSymbols(const std::string& module) {
  const std::string path = RealPath(module);
  const std::string start = absl::StrCat(BaseName(module), " is stripped: ");
  if (const std::string package = Ask({"dpkg-query", "--search", path}); !package.empty())
    return absl::StrCat(start, "its symbols are in the package ", package, "-dbgsym");
  if (const std::string package = Ask({"rpm", "--query", "--qf", "%{NAME}", "--file", path});
      !package.empty())
    return absl::StrCat(start, "its symbols are in the package ", package, "-debuginfo");
  return start + "no package of this system has it, so build it with -g to get names and lines";
}

}  // namespace lockstep::engine::binary
