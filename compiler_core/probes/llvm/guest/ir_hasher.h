#pragma once

// Hashes LLVM IR in memory, which is much faster than printing it.
//
// The hasher walks a function and adds each instruction's opcode, flags, type and operands to a
// digest. No address may enter it. So arguments, blocks and instructions are identified by their
// position in the function (numbering.h), globals by name, and constants, types and metadata by
// content (constant_hasher.h, metadata_hasher.h). That gives the shape digest. The exact digest
// adds the names of local values and the order of use-lists.
//
// Two things must hold, and ir_hasher_test.cc checks both. The digests change whenever the printed
// IR does. And a digest depends on its subject's content alone: not on addresses, on other
// functions, or on what was hashed before.

#include <cstdint>
#include <string>
#include <vector>

#include "compiler_core/probes/llvm/guest/constant_hasher.h"
#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/llvm/guest/metadata_hasher.h"
#include "compiler_core/probes/llvm/guest/numbering.h"
#include "compiler_core/probes/llvm/guest/use_order.h"
#include "compiler_core/trace/stage_writer.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Module.h"

namespace lockstep::engine::llvm_probe {

// Digests the subjects of one module.
class IrHasher {
 public:
  SubjectDigests HashFunction(const llvm::Function& function);

  // Hands `visit` the digests of each function, and returns those of the rest of the module.
  SubjectDigests HashModule(const llvm::Module& module,
                            llvm::function_ref<void(const llvm::Function&, SubjectDigests)> visit);

  // Hashes one global, without the body if it is a function.
  uint64_t HashGlobal(const llvm::GlobalValue& global);

  std::string NameOf(const llvm::GlobalValue& global) { return constants_.NameOf(global); }

  ConstantHasher& constants() { return constants_; }
  MetadataHasher& metadata() { return metadata_; }

 private:
  void AddGlobal(const llvm::GlobalValue& global, Digest& digest);
  void AddInstruction(const llvm::Instruction& instruction, Digest& digest);
  void AddOpcodeFields(const llvm::Instruction& instruction, Digest& digest);
  void AddDebugRecords(const llvm::Instruction& instruction, Digest& digest);
  uint64_t HashOperand(const llvm::Value* value);
  uint64_t HashNamesAndUses() const;

  // The arguments, blocks and instructions of the function that is being hashed.
  Numbering locals_;
  UseOrder global_uses_;
  ConstantHasher constants_;
  MetadataHasher metadata_{constants_, locals_};
};

// Hashes a synchronisation scope by its name, since its number depends on which scopes were
// registered before it.
uint64_t HashSyncScope(const llvm::LLVMContext& context, llvm::SyncScope::ID scope);

}  // namespace lockstep::engine::llvm_probe
