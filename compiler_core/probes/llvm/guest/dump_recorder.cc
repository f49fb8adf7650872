#include "compiler_core/probes/llvm/guest/dump_recorder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/llvm/guest/stage_names.h"

namespace lockstep::engine::llvm_probe {

void DumpRecorder::Before(const Dump& dump) {
  if (Knows("")) return;
  if (dump.module) {
    After(kFrontEnd, "", 0, dump);
  } else if (!dump.functions.empty() && !Knows(dump.functions.front().name)) {
    After(kFrontEnd, dump.functions.front().name, 0, dump);
  }
}

void DumpRecorder::After(std::string_view pass, const std::string& subject, int depth,
                         const Dump& dump) {
  const auto own = std::ranges::find(dump.functions, subject, &Dump::Function::name);
  if (own != dump.functions.end()) {
    RecordFunction(pass, depth, *own, dump.machine_code);
    if (dump.module) Record("", 0, "", DigestText(*dump.module), *dump.module);
  } else if (dump.module) {
    Record(pass, depth, "", DigestText(*dump.module), *dump.module);
  } else if (!dump.blocks.empty() && Knows(subject)) {
    // The rest of the function is not shown, so a difference in it has to carry over.
    Record(pass, depth, subject, Extend(subjects_[subject].digests, DigestText(dump.blocks)),
           dump.blocks);
  } else {
    return;
  }
  for (const Dump::Function& function : dump.functions) {
    if (function.name != subject) RecordFunction("", 0, function, dump.machine_code);
  }
  if (dump.module) RecordRemovals(dump);
}

void DumpRecorder::RecordFunction(std::string_view pass, int depth, const Dump::Function& function,
                                  bool machine_code) {
  Subject& subject = subjects_[function.name];
  subject.lowered |= machine_code;
  const SubjectDigests digests =
      subject.lowered == machine_code ? DigestText(function.text, machine_code) : subject.digests;
  Record(pass, depth, function.name, digests, function.text);
}

// Writes a stage record. If `pass` is empty, writes a part record instead, and only if the subject
// changed.
void DumpRecorder::Record(std::string_view pass, int depth, const std::string& name,
                          SubjectDigests digests, std::string_view text) {
  const bool changed = std::exchange(subjects_[name].digests, digests) != digests;
  if (!pass.empty()) {
    writer_.Stage(pass, name, digests, depth);
  } else if (changed) {
    writer_.Part(name, digests);
  }
  if (changed && writer_.Captures(name)) writer_.Text(text);
}

void DumpRecorder::RecordRemovals(const Dump& dump) {
  std::set<std::string_view> present = {""};
  for (const Dump::Function& function : dump.functions) present.insert(function.name);
  for (auto subject = subjects_.begin(); subject != subjects_.end();) {
    if (present.contains(subject->first)) {
      ++subject;
      continue;
    }
    Record("", 0, subject->first, {}, "");
    subject = subjects_.erase(subject);
  }
}

}  // namespace lockstep::engine::llvm_probe
