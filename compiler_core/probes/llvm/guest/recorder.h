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

// Decides what to hash after each pass, and writes the trace. It serves both pass managers.
//
// A small module is hashed whole after every pass, so every change is attributed to the right one.
// That would be too slow for a large module. There, a function pass is followed only by a hash of
// its function and of any globals that it appended, and even that is skipped if the pass is trusted
// to have changed nothing (trusted_passes.h). A module pass that may have changed something is
// followed by a hash of the whole module. Once a function has machine code, that is hashed instead
// of its IR, under the same name.
//
// Use the class while an UnseededHeap exists.
class Recorder {
 public:
  struct Pass {
    std::string_view name;
    int depth = 0;
    // False if the pass is trusted to have changed nothing, which saves hashing again.
    bool changed = true;
  };

  Recorder();

  // Whether passes on this module belong to the trace. Only the first module that is passed here is
  // traced. Its initial state is recorded as the stage "front end".
  bool Follows(const llvm::Module& module);

  // Whether the module is small enough to hash all of it after every pass, trusting none.
  bool thorough() const { return thorough_; }

  // Where to find machine functions while code is generated. Null at other times.
  void set_machine_code(const llvm::MachineModuleInfo* code) { machine_code_ = code; }

  // Names the stage to blame for a failure. Once a stage has reported an error, later calls are
  // ignored.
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
    // Whether the digests are of machine code. They are kept after that code has been emitted and
    // freed.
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
  // The names of the module's last function and last variable. A pass appends new ones after them.
  std::string last_function_;
  std::string last_variable_;
};

}  // namespace lockstep::engine::llvm_probe
