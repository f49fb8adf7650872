#include "compiler_core/trace/stage_reader.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_format.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {

std::string CompiledProgram::VariantTag() const { return absl::StrFormat("@%08x", variant >> 32); }

std::string PassTrace::StageOf(const Result& result) const {
  const auto step = std::ranges::lower_bound(steps, result.stage, {}, &Step::stage);
  return step != steps.end() ? NameOf(*step) : "";
}

absl::StatusOr<PassTrace> ParsePassTrace(std::string_view file) {
  absl::Status damaged = absl::DataLossError("a probe's trace is cut short or damaged");
  wire::StageHeader header{};
  if (file.size() < sizeof header) return damaged;
  memcpy(&header, file.data(), sizeof header);
  if (header.lost != 0 || header.size < sizeof header || header.size > file.size()) return damaged;
  file = file.substr(sizeof header, header.size - sizeof header);

  PassTrace trace;
  while (!file.empty()) {
    wire::StageRecord record{};
    if (file.size() < sizeof record) return damaged;
    memcpy(&record, file.data(), sizeof record);
    file.remove_prefix(sizeof record);
    const size_t padded = (size_t{record.length} + 7) & ~size_t{7};
    if (padded > file.size() || std::max(record.name, record.subject) >= trace.strings.size()) {
      return damaged;
    }
    const std::string_view bytes = file.substr(0, record.length);
    file.remove_prefix(padded);

    PassTrace::Step step{record.name,  record.subject, static_cast<uint32_t>(trace.stage_count()),
                         record.depth, record.exact,   record.shape};
    switch (record.type) {
      case wire::StageRecord::kString:
        trace.strings.emplace_back(bytes);
        break;
      case wire::StageRecord::kPart:
        if (trace.steps.empty()) return damaged;
        step.name = trace.steps.back().name;
        step.stage = trace.steps.back().stage;
        step.depth = trace.steps.back().depth;
        [[fallthrough]];
      case wire::StageRecord::kStage:
        trace.steps.push_back(step);
        break;
      case wire::StageRecord::kText:
        if (trace.steps.empty()) return damaged;
        trace.texts[trace.steps.size() - 1] = bytes;
        break;
      case wire::StageRecord::kEmitter:
        trace.emitter = trace.strings[record.name];
        break;
      case wire::StageRecord::kUnit:
        trace.program = {trace.strings[record.name], trace.strings[record.subject], record.exact,
                         std::string(bytes)};
        break;
      case wire::StageRecord::kTool:
        if (!trace.program) return damaged;
        trace.program->tool = trace.strings[record.name];
        break;
      case wire::StageRecord::kOutput:
        if (trace.outputs.insert_or_assign(trace.strings[record.name], bytes).second)
          trace.results.push_back(
              {trace.strings[record.name], step.stage, record.exact, record.shape});
        break;
      default:
        return damaged;
    }
  }
  if (header.running >= trace.strings.size()) return damaged;
  trace.running = trace.strings[header.running];
  return trace;
}

}  // namespace lockstep::engine
