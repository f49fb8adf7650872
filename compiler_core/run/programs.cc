#include "compiler_core/run/programs.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/trace/wire.h"

namespace lockstep {
namespace {

absl::Status AddProgram(int host, const std::string& stage_file, const PassTrace& passes,
                        RunRecord& record) {
  RunTrace& trace = record.trace;
  const CompiledProgram& compiled = *passes.program;
  const int index = static_cast<int>(trace.processes.size());
  // Names repeat, so it takes the variant too to pair programs.
  const std::string identity = absl::StrFormat("%s@%08x", compiled.name, compiled.variant >> 32);
  const Process& parent = trace.processes[host];
  Process process{.parent = host,
                  .program = parent.program,
                  .directory = parent.directory,
                  .arguments = {std::string(parent.called()), identity},
                  .environment = parent.environment,
                  .stage_files = {stage_file},
                  .compiled = compiled};
  std::vector<int> code;
  for (const auto& [name, content] : passes.outputs) {
    const std::string path = absl::StrCat(name, " of ", identity);
    const int file = trace.latest[path] = static_cast<int>(trace.files.size());
    WrittenFile& kept = record.files[path] = {absl::StrCat(record.folder, "/program", file),
                                              DigestContent(content)};
    RETURN_IF_ERROR(WriteFile(kept.location, content));
    trace.files.push_back(
        {.path = path, .digest = kept.digest, .writers = {{index}}, .survives = true});
    process.writes.push_back(file);
    if (!absl::StrContains(name, "cache key")) code.push_back(file);
  }
  // Whatever the host writes may be made of that code.
  std::ranges::copy(code, std::back_inserter(trace.processes[host].reads));
  trace.processes.push_back(std::move(process));
  return absl::OkStatus();
}

}  // namespace

absl::Status AddPrograms(RunRecord& record) {
  const int hosts = static_cast<int>(record.trace.processes.size());
  for (int host = 0; host < hosts; ++host) {
    for (const std::string& path : std::exchange(record.trace.processes[host].stage_files, {})) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
      ASSIGN_OR_RETURN(const PassTrace passes, ParsePassTrace(bytes));
      if (passes.program) {
        RETURN_IF_ERROR(AddProgram(host, path, passes, record));
      } else {
        record.trace.processes[host].stage_files.push_back(path);
      }
    }
  }
  if (std::ssize(record.trace.processes) == hosts) return absl::OkStatus();
  for (const std::vector<std::string>& row : record.Table(wire::kTestsFile)) {
    if (row.back() == "failed") record.failed_tests.push_back(row[0]);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
