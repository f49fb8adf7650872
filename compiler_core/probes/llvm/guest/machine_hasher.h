#pragma once

#include <cstdint>

#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/llvm/guest/ir_hasher.h"
#include "compiler_core/probes/llvm/guest/numbering.h"
#include "compiler_core/trace/stage_writer.h"
#include "llvm/CodeGen/MachineFunction.h"

namespace lockstep::engine::llvm_probe {

// Digests a function's machine IR: its frame, registers, constant pool, jump tables, blocks and
// instructions. As in ir_hasher.h, no address enters a digest. The exact digest adds the order of
// each virtual register's use-list.
class MachineHasher {
 public:
  explicit MachineHasher(IrHasher& ir) : ir_(ir) {}

  SubjectDigests Hash(const llvm::MachineFunction& function);

 private:
  void AddTables(const llvm::MachineFunction& function, Digest& digest);
  void AddInstruction(const llvm::MachineInstr& instruction, Digest& digest);
  void AddOperand(const llvm::MachineOperand& operand, Digest& digest);
  void AddAccess(const llvm::MachineMemOperand& access, Digest& digest);
  uint64_t HashSymbol(const llvm::MCSymbol* symbol);
  uint64_t HashUses() const;

  IrHasher& ir_;
  const llvm::MachineFunction* function_ = nullptr;
  Numbering instructions_;
  Numbering symbols_;
};

}  // namespace lockstep::engine::llvm_probe
