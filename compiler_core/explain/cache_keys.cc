#include "compiler_core/explain/cache_keys.h"

#include <algorithm>
#include <map>

#include "compiler_core/explain/leads.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine::explain {
namespace {

std::vector<int> CodeOf(const RunTrace& trace, int program) {
  std::vector<int> code = trace.node(program).writes;
  std::erase_if(code, [&](int file) { return trace.files[file].is_key(); });
  return code;
}

}  // namespace

std::vector<Finding> FindKeyCollisions(const Evidence& evidence) {
  const auto first = std::ranges::find_if(evidence.runs, &RunRecord::succeeded);
  const RunRecord& run = **first;
  const RunTrace& trace = run.trace;
  if (std::ranges::none_of(trace.files, &FileVersion::is_key)) return {};
  // Code that differs between runs has a finding of its own.
  std::set<int> unsteady;
  for (const Lead& lead : LeadsOf(evidence)) {
    if (lead.origin.files[0] != kNoIndex) unsteady.insert(lead.origin.author(0));
  }

  std::vector<Finding> findings;
  std::map<std::pair<std::string, uint64_t>, int> owners;
  for (const FileVersion& key : trace.files) {
    if (!key.is_key()) continue;
    const int program = key.writers[0].process;
    const std::vector<int> code = CodeOf(trace, program);
    if (code.empty() || unsteady.contains(program)) continue;
    const int owner = owners.try_emplace({key.label, key.digest->low}, program).first->second;
    const std::vector<int> owners_code = CodeOf(trace, owner);
    const auto digest = [&](int file) { return trace.files[file].digest->low; };
    const auto [theirs, mine] = std::ranges::mismatch(owners_code, code, {}, digest, digest);
    if (theirs == owners_code.end() || mine == code.end()) continue;

    const std::string& directory = evidence.job->directory;
    const Unit unit(trace, owner);
    AddOrGroup({.kind = Finding::Kind::kKeyCollision,
                .blame = {unit.Id(directory), unit.Tool(), key.label},
                .other_units = {Unit(trace, program).Id(directory)},
                .cure = {"make the key cover all that sets these variants apart"},
                .witnesses = {static_cast<int>(first - evidence.runs.begin())},
                .shown_output = trace.files[*mine].label,
                .shown_files = {run.files.at(trace.files[*theirs].path),
                                run.files.at(trace.files[*mine].path)}},
               findings);
  }
  return findings;
}

}  // namespace lockstep::engine::explain
