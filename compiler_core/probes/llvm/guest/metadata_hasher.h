#pragma once

#include <cstdint>
#include <vector>

#include "compiler_core/probes/llvm/guest/constant_hasher.h"
#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/llvm/guest/numbering.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Metadata.h"

namespace lockstep::llvm_probe {

// Whether a node describes the program at large (a type, a file, the compile unit) and not the
// inside of one function.
bool IsModuleWide(const llvm::MDNode& node);

// Hashes the metadata graph that one subject reaches. Nodes are numbered as the subject meets
// them, which handles cycles and tells apart distinct nodes with the same content.
class MetadataHasher {
 public:
  // `locals` numbers the values of the function that is being hashed.
  MetadataHasher(ConstantHasher& constants, const Numbering& locals)
      : constants_(constants), locals_(locals) {}

  // A function's walk stops at module-wide nodes and takes a summary of each, since they lead to
  // every other function. The module's walk goes on through them.
  void BeginFunction() { Begin(false); }
  void BeginModule() { Begin(true); }

  // Stands for `metadata`, which may be null, in the subject's digest.
  uint64_t Reference(const llvm::Metadata* metadata);
  // Adds an instruction's or a global's attachments, but for an instruction's debug location.
  void AddAttachments(const llvm::Value& value, Digest& digest);
  // Adds the content of every node that was referred to.
  void Finish(Digest& digest);

  // The module-wide nodes at which this walk stopped.
  const std::vector<const llvm::MDNode*>& frontier() const { return frontier_; }

  void ForgetAll() { hashes_.clear(); }

 private:
  void Begin(bool whole_module);
  uint64_t HashLeaf(const llvm::Metadata* metadata);
  uint64_t HashTree(const llvm::MDNode& node);
  uint64_t Summarise(const llvm::MDNode& node, int depth);

  ConstantHasher& constants_;
  const Numbering& locals_;
  bool whole_module_ = false;
  Numbering nodes_;
  std::vector<const llvm::MDNode*> frontier_;
  // Summaries of module-wide nodes, and what HashTree said of others.
  llvm::DenseMap<const llvm::MDNode*, uint64_t> hashes_;
  llvm::SmallVector<llvm::StringRef, 0> kind_names_;
};

}  // namespace lockstep::llvm_probe
