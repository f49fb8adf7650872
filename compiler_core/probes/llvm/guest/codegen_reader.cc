#include "compiler_core/probes/llvm/guest/codegen_reader.h"

#include <algorithm>
#include <array>
#include <utility>

namespace lockstep::engine::llvm_probe {
namespace {

constexpr std::string_view kBanner = "*** IR Dump ";
constexpr std::string_view kModuleStart = "; ModuleID = ";

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool IsTopLevelIr(std::string_view line) {
  constexpr std::array kStarts = {
      "\n",      ";",        "%",           "@",           "$",           "!", "source_filename ",
      "target ", "declare ", "attributes ", "module asm ", "uselistorder"};
  return std::ranges::any_of(kStarts, [&](const char* start) { return line.starts_with(start); });
}

}  // namespace

void CodegenReader::ReadLine(std::string_view line) {
  if (const size_t at = line.substr(0, 2 + kBanner.size()).find(kBanner); at != std::string::npos) {
    EndDump();
    StartDump(line);
  } else if (dump_ && BelongsToDump(line)) {
    if (!dump_->text.empty() || line != "\n") dump_->text += line;
  } else {
    EndDump();
    ReadMessage(line.substr(0, line.size() - 1));
  }
}

void CodegenReader::StartDump(std::string_view banner) {
  const bool is_machine = Consume(banner, "# ");
  if (!Consume(banner, kBanner)) return;
  const bool is_before = Consume(banner, "Before ");
  if (!is_before && (is_machine || !Consume(banner, "After "))) return;
  // The code generator says "Name (option)", where the optimiser says "Name on subject".
  const std::string_view title = banner.substr(0, banner.find(" ***"));
  const std::string_view pass = title.substr(0, title.rfind(" ("));
  if (!title.ends_with(')') || pass.ends_with(" on")) return;
  const Kind of_ir = is_before ? Kind::kBefore : Kind::kAfter;
  dump_ = {.kind = is_machine ? Kind::kBeforeMachinePass : of_ir, .pass = std::string(pass)};
}

// Nothing marks the end of a dump, so each line is checked. A module with an error message appended
// to it would look invalid.
bool CodegenReader::BelongsToDump(std::string_view line) {
  Dump& dump = *dump_;
  if (dump.kind == Kind::kBeforeMachinePass) return !line.starts_with("# End machine code ");
  if (!dump.text.starts_with(kModuleStart)) return true;
  if (!dump.is_in_function && !line.starts_with("define ")) return IsTopLevelIr(line);
  dump.is_in_function = line != "}\n";
  return true;
}

void CodegenReader::EndDump() {
  if (!dump_) return;
  Dump dump = *std::exchange(dump_, std::nullopt);
  if (dump.kind == Kind::kBeforeMachinePass) {
    machine_inputs_[dump.pass] = std::move(dump.text);
    return;
  }
  dump.text.erase(dump.text.find_last_not_of('\n') + 1);
  dump.text += '\n';
  if (dump.kind == Kind::kAfter && dump.text != last_before_) authors_.insert(dump.pass);
  if (dump.text.starts_with(kModuleStart)) {
    if (versions_.empty() || versions_.back().module != dump.text)
      versions_.push_back({dump.text, authors_});
    authors_.clear();
  }
  if (dump.kind == Kind::kBefore) last_before_ = std::move(dump.text);
}

void CodegenReader::ReadMessage(std::string_view text) {
  if (Consume(text, "# After ")) {
    machine_fault_.pass = text;
  } else if (machine_fault_.complaint.empty() && Consume(text, "*** Bad machine code: ")) {
    machine_fault_.complaint = text.substr(0, text.rfind(" ***"));
  } else if (Consume(text, "- function:    ")) {
    // Only heed a report on the function that failed. Others often break a rule without harm.
    is_machine_fault_here_ = text == function_;
  }
}

std::optional<BreakingPass> CodegenReader::BlameIrPass(const Verifier& verify) const {
  // Search from the end, since invalid IR that a later pass repaired did not cause the failure.
  std::optional<std::string> complaint;
  for (size_t next = versions_.size(); next > 0; --next) {
    const std::string& module = versions_[next - 1].module;
    if (std::optional<std::string> earlier = verify(module)) {
      complaint = std::move(earlier);
      continue;
    }
    if (!complaint || versions_[next].authors.size() != 1) break;
    return BreakingPass{*versions_[next].authors.begin(), module, *complaint};
  }
  return std::nullopt;
}

std::optional<BreakingPass> CodegenReader::Finish(const Verifier& verify) {
  EndDump();
  if (!is_machine_fault_here_ || machine_fault_.pass.empty()) return BlameIrPass(verify);
  machine_fault_.input = machine_inputs_[machine_fault_.pass];
  // The passes of instruction selection are verified as one, and what they take is IR.
  if (machine_fault_.input.empty() && !versions_.empty())
    machine_fault_.input = versions_.back().module;
  return machine_fault_;
}

}  // namespace lockstep::engine::llvm_probe
