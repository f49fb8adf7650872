#include "compiler_core/probes/llvm/guest/recorder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler_core/probes/llvm/guest/ir_text.h"
#include "compiler_core/probes/llvm/guest/stage_names.h"
#include "llvm/IR/DiagnosticHandler.h"

namespace lockstep::engine::llvm_probe {
namespace {

// The limit for hashing a whole module after every pass, as its size times its number of functions.
// A pipeline runs some 200 passes on each function, so at this limit the hashing takes about 0.1 s.
constexpr size_t kThoroughWork = 10000;

bool IsSmall(const llvm::Module& module) {
  size_t definitions = 0;
  size_t size = module.global_size() + module.size();
  for (const llvm::Function& function : module) {
    if (function.empty()) continue;
    ++definitions;
    size += function.getInstructionCount();
  }
  // Debug information can be of any size, and is usually most of the module.
  if (module.getNamedMetadata("llvm.dbg.cu") != nullptr) size *= 20;
  return definitions * size <= kThoroughWork;
}

// Returns the members of `list` after the one named `last`, or none if that one was deleted.
template <typename List>
auto AddedAfter(const List& list, llvm::StringRef last) {
  auto first = list.end();
  while (first != list.begin() && std::prev(first)->getName() != last) --first;
  return llvm::make_range(first == list.begin() && !last.empty() ? list.end() : first, list.end());
}

}  // namespace

Recorder::Recorder() { writer_.Running(kFrontEnd); }

bool Recorder::Follows(const llvm::Module& module) {
  if (module_ == nullptr && writer_.active()) {
    module_ = &module;
    thorough_ = IsSmall(module);
    ModulePassEnded({.name = kFrontEnd});
    writer_.Running("");
  }
  return module_ == &module;
}

void Recorder::Running(std::string_view name) {
  // A back end reports an error and carries on, and the compile only fails at the very end. Keep
  // the blame on the pass that reported it.
  const llvm::DiagnosticHandler* handler = module_->getContext().getDiagHandlerPtr();
  if (handler == nullptr || !handler->HasErrors) writer_.Running(name);
}

void Recorder::Emitter(std::string_view name) {
  if (name == emitter_) return;
  emitter_ = name;
  writer_.Emitter(name);
}

void Recorder::ModulePassEnded(const Pass& pass) {
  if (pass.changed || thorough_) {
    RecordModule(&pass);
  } else {
    Record(&pass, nullptr, subjects_[""].digests);
  }
}

void Recorder::FunctionPassEnded(const Pass& pass,
                                 llvm::ArrayRef<const llvm::Function*> functions) {
  const llvm::Function& first = *functions.front();
  if (!pass.changed && !thorough_ && first.hasName()) {
    const llvm::StringRef name = first.getName();
    if (const auto known = subjects_.find(name); known != subjects_.end()) {
      writer_.Stage(pass.name, name, known->second.digests, pass.depth);
      return;
    }
  }
  Record(&pass, &first, Hash(first));
  if (thorough_ && MachineCode(first) == nullptr) {
    RecordModule(nullptr);
    return;
  }
  for (const llvm::Function* function : functions.drop_front()) {
    Record(nullptr, function, Hash(*function));
  }
  RecordAdditions();
}

const llvm::MachineFunction* Recorder::MachineCode(const llvm::Function& function) const {
  if (machine_code_ == nullptr) return nullptr;
  const llvm::MachineFunction* code = machine_code_->getMachineFunction(function);
  return code != nullptr && !code->empty() ? code : nullptr;
}

SubjectDigests Recorder::Hash(const llvm::Function& function) {
  const llvm::MachineFunction* code = MachineCode(function);
  return code != nullptr ? machine_.Hash(*code) : ir_.HashFunction(function);
}

// Hashes the whole module, and records every subject that changed or was deleted. With `pass` this
// starts a new stage. Without it, the changes are added to the last stage.
void Recorder::RecordModule(const Pass* pass) {
  std::vector<std::pair<const llvm::Function*, SubjectDigests>> functions;
  const SubjectDigests rest =
      ir_.HashModule(*module_, [&](const llvm::Function& function, SubjectDigests digests) {
        functions.emplace_back(&function, digests);
      });
  Record(pass, nullptr, rest);
  subjects_[""].walk = ++walks_;
  for (const auto& [function, digests] : functions) {
    Subject& subject = subjects_[ir_.NameOf(*function)];
    subject.walk = walks_;
    if (const llvm::MachineFunction* code = MachineCode(*function)) {
      Record(nullptr, function, machine_.Hash(*code));
    } else if (!subject.lowered) {
      Record(nullptr, function, digests);
    }
  }

  std::vector<llvm::StringRef> removed;
  for (auto& [name, subject] : subjects_) {
    if (subject.walk != walks_) removed.push_back(name);
  }
  std::ranges::sort(removed, std::less());
  for (const llvm::StringRef name : removed) {
    writer_.Part(name, {});
    if (writer_.Captures(name)) writer_.Text("");
    subjects_.erase(name);
  }
  NoteEnds();
}

// Records the declarations and tables that a function pass appended to the module. Hashing the
// whole module each time would cost too much, so they are chained to its digest until the next full
// walk.
void Recorder::RecordAdditions() {
  const auto functions = AddedAfter(module_->getFunctionList(), last_function_);
  const auto variables = AddedAfter(module_->globals(), last_variable_);
  if (!functions.empty() || !variables.empty()) {
    Digest added;
    for (const llvm::Function& function : functions) {
      added.AddText(function.getName());
      Record(nullptr, &function, Hash(function));
    }
    for (const llvm::GlobalVariable& variable : variables) added.Add(ir_.HashGlobal(variable));
    Record(nullptr, nullptr, Extend(subjects_[""].digests, Combine(added.Finish(), 0)));
  }
  NoteEnds();
}

void Recorder::NoteEnds() {
  last_function_ = module_->empty() ? "" : module_->rbegin()->getName();
  last_variable_ = module_->global_empty() ? "" : std::prev(module_->global_end())->getName();
}

// Writes a stage record. Without `pass`, writes a part record instead, and only if the subject
// changed. A null `function` stands for the rest of the module.
void Recorder::Record(const Pass* pass, const llvm::Function* function, SubjectDigests digests) {
  const std::string name = function != nullptr ? ir_.NameOf(*function) : "";
  const llvm::MachineFunction* code = function != nullptr ? MachineCode(*function) : nullptr;
  Subject& subject = subjects_[name];
  subject.lowered = code != nullptr;
  const bool changed = std::exchange(subject.digests, digests) != digests;
  if (pass != nullptr) {
    writer_.Stage(pass->name, name, digests, pass->depth);
  } else if (changed) {
    writer_.Part(name, digests);
  }
  if (!changed || !writer_.Captures(name)) return;
  if (code != nullptr) {
    writer_.Text(MachineFunctionText(*code));
  } else {
    writer_.Text(function != nullptr ? FunctionText(*function) : ModuleText(*module_));
  }
}

}  // namespace lockstep::engine::llvm_probe
