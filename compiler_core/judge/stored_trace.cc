#include "compiler_core/judge/stored_trace.h"

#include <malloc.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/judge/units.h"

namespace lockstep::engine {
namespace {

constexpr size_t kTrimInterval = 16 << 20;

class UnitWriter {
 public:
  explicit UnitWriter(v1::Unit& unit) : unit_(unit) {}

  uint32_t Intern(const std::string& text) {
    const auto [entry, fresh] = indexes_.emplace(text, indexes_.size());
    if (fresh) unit_.add_strings(ValidUtf8(text));
    return entry->second;
  }

  void Add(uint32_t name, uint32_t subject, uint32_t depth, uint64_t digest) {
    unit_.add_stage_names(name);
    unit_.add_stage_subjects(subject);
    unit_.add_stage_depths(depth);
    unit_.add_stage_digests(digest);
  }

  void Add(const PassTrace& passes) {
    std::vector<uint32_t> indexes;
    indexes.reserve(passes.strings.size());
    for (const std::string& text : passes.strings) indexes.push_back(Intern(text));
    for (const PassTrace::Step& step : passes.steps) {
      Add(indexes[step.name], indexes[step.subject], step.depth + 1, step.exact);
    }
  }

 private:
  v1::Unit& unit_;
  absl::flat_hash_map<std::string, uint32_t> indexes_;
};

absl::Status VisitUnits(const RunTrace& trace, const ProgramNames& names,
                        const std::string& directory,
                        absl::FunctionRef<void(int, v1::Unit)> visit) {
  std::map<int, std::vector<int>> stages_by_unit = StagesByUnit(trace);
  // The compilers that build an in-process compile's code are stored as its further stages.
  for (const auto& [unit, program] : ProgramsBehindUnits(trace)) {
    std::ranges::copy(stages_by_unit[unit], std::back_inserter(stages_by_unit[program]));
    stages_by_unit.erase(unit);
  }
  for (const auto& [top, stages] : stages_by_unit) {
    const Unit unit(trace, top);
    v1::Unit stored;
    stored.set_name(ValidUtf8(unit.in_process() != nullptr ? names.Of(unit.in_process()->program)
                                                           : unit.Name(directory)));
    stored.set_tool(ValidUtf8(unit.Tool()));
    UnitWriter writer(stored);
    for (const int stage : stages) {
      ASSIGN_OR_RETURN(const std::vector<PassTrace> compilations,
                       ReadPassTraces(trace.node(stage)));
      for (const PassTrace& passes : compilations) writer.Add(passes);
      for (const int index : trace.node(stage).writes) {
        const FileVersion& file = trace.files[index];
        if (!file.digest || trace.AuthorOf(index) != stage) continue;
        const uint32_t stage_name = writer.Intern(StageName(trace, stage));
        const std::string subject =
            file.in_memory() ? file.label : SteadyPath(trace, file.path, directory);
        writer.Add(stage_name, writer.Intern(subject), 0,
                   file.survives ? file.digest->low : file.digest->masked);
      }
    }
    visit(top, std::move(stored));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::map<int, v1::Unit>> UnitsOf(const RunTrace& trace, const ProgramNames& names,
                                                const std::string& directory) {
  std::map<int, v1::Unit> units;
  RETURN_IF_ERROR(VisitUnits(trace, names, directory,
                             [&](int top, v1::Unit unit) { units[top] = std::move(unit); }));
  return units;
}

absl::StatusOr<std::string> SerializedTraceOf(const RunTrace& trace, const ProgramNames& names,
                                              const std::string& directory) {
  // Protobuf parses concatenated messages as one message, with their repeated fields joined.
  std::multimap<std::string, std::string> pieces;
  size_t size = 0;
  RETURN_IF_ERROR(VisitUnits(trace, names, directory, [&](int /*top*/, v1::Unit unit) {
    v1::Trace piece;
    *piece.add_units() = std::move(unit);
    size += pieces.emplace(piece.units(0).name(), piece.SerializeAsString())->second.size();
  }));
  std::string bytes;
  bytes.reserve(size);
  size_t trimmed = 0;
  while (!pieces.empty()) {
    bytes += pieces.extract(pieces.begin()).mapped();
    // Give the freed pieces back to the system, or the trace would be in memory twice.
    if (bytes.size() - trimmed < kTrimInterval) continue;
    malloc_trim(0);
    trimmed = bytes.size();
  }
  return bytes;
}

}  // namespace lockstep::engine
