#include "proto/messages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

bool IsWellFormed(const v1::Unit& unit) {
  const auto names_string = [&](uint32_t index) {
    return std::cmp_less(index, unit.strings_size());
  };
  const int stages = unit.stage_digests_size();
  return unit.stage_names_size() == stages && unit.stage_subjects_size() == stages &&
         unit.stage_depths_size() == stages &&
         std::ranges::all_of(unit.stage_names(), names_string) &&
         std::ranges::all_of(unit.stage_subjects(), names_string);
}

}  // namespace

absl::StatusOr<v1::Trace> ParseTrace(std::string_view bytes, std::string_view id) {
  v1::Trace trace;
  if (!trace.ParseFromString(bytes) || !std::ranges::all_of(trace.units(), IsWellFormed)) {
    return absl::DataLossError(absl::StrCat("blob ", id, " is not a trace"));
  }
  return trace;
}

std::set<std::string> BlobsOf(const v1::Check& check) {
  std::set<std::string> ids;
  for (const auto* runs : {&check.runs(), &check.experiments()}) {
    for (const v1::Run& run : *runs) {
      ids.insert(run.trace());
      for (const v1::Output& output : run.outputs()) ids.insert(output.blob());
      for (const v1::Output& attachment : run.attachments()) ids.insert(attachment.blob());
    }
  }
  for (const v1::Finding& finding : check.findings()) {
    for (const v1::Snapshot& snapshot : finding.snapshots())
      ids.insert({snapshot.before(), snapshot.after()});
  }
  ids.erase("");
  return ids;
}

}  // namespace lockstep
