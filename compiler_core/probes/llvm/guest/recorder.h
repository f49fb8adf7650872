#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler_core/probes/llvm/guest/ir_hasher.h"
#include "compiler_core/probes/llvm/guest/machine_hasher.h"
#include "compiler_core/trace/stage_writer.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/IR/Module.h"

namespace lockstep::engine::llvm_probe {

// Turns "this pass has ended" into the records of a trace, for both pass managers.
// Use it under an UnseededHeap.
class Recorder {
 public:
  struct Pass {
    std::string_view name;
    int depth = 0;
    // False if the pass is trusted to have changed nothing, which saves hashing again.
    bool changed = true;
  };

  Recorder();

  // Whether passes on this module belong to the trace. The first module that is offered does, and
  // is written as the front end's work.
  bool Follows(const llvm::Module& module);

  // Whether the module is small enough to hash all of it after every pass, trusting none.
  bool thorough() const { return thorough_; }

  // Where to find machine functions while code is generated. Null at other times.
  void set_machine_code(const llvm::MachineModuleInfo* code) { machine_code_ = code; }

  // Names the stage to blame for a failure. Once one has reported an error, that one stays.
  void Running(std::string_view name);
  void Emitter(std::string_view name);

  void ModulePassEnded(const Pass& pass);
  // The first of `functions` is the stage's subject; the pass may have changed the others too.
  void FunctionPassEnded(const Pass& pass, llvm::ArrayRef<const llvm::Function*> functions);

 private:
  struct Subject {
    SubjectDigests digests;
    // The last walk of the module that met this function.
    uint64_t walk = 0;
    // Whether the digests are of machine code. They stay once that has been emitted and freed.
    bool lowered = false;
  };

  const llvm::MachineFunction* MachineCode(const llvm::Function& function) const;
  SubjectDigests Hash(const llvm::Function& function);
  void RecordModule(const Pass* pass);
  void RecordAdditions();
  void NoteEnds();
  void Record(const Pass* pass, const llvm::Function* function, SubjectDigests digests);

  StageWriter writer_;
  IrHasher ir_;
  MachineHasher machine_{ir_};
  const llvm::Module* module_ = nullptr;
  const llvm::MachineModuleInfo* machine_code_ = nullptr;
  bool thorough_ = false;
  std::string emitter_;
  llvm::StringMap<Subject> subjects_;
  uint64_t walks_ = 0;
  // The names of the last function and variable, after which a pass adds new ones.
  std::string last_function_;
  std::string last_variable_;
};

}  // namespace lockstep::engine::llvm_probe
