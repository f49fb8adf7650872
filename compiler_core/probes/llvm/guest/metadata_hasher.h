#pragma once

#include <cstdint>
#include <vector>

#include "compiler_core/probes/llvm/guest/constant_hasher.h"
#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/llvm/guest/numbering.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Metadata.h"

namespace lockstep::engine::llvm_probe {

// Whether a node describes the program outside `function`: a type, a file, the compile unit, or
// another function.
bool IsOutside(const llvm::MDNode& node, const llvm::Function& function);

// Hashes the part of the metadata graph that one subject refers to.
//
// The graph has cycles, and debug information connects every function with every other. So
// Reference treats a node in one of three ways:
// - A node that can never change, such as a TBAA tag, is hashed by its content, once.
// - A node at which the walk stops, such as a type that a function uses, is represented by a
//   summary of its top few levels.
// - Any other node gets a number in the order in which it is met, and Finish hashes its content.
//   That handles cycles, and tells apart distinct nodes with the same content.
//
// For each subject, call one of the Begin methods, then Reference or AddAttachments, then Finish.
class MetadataHasher {
 public:
  // `locals` numbers the values of the function that is being hashed.
  MetadataHasher(ConstantHasher& constants, const Numbering& locals)
      : constants_(constants), locals_(locals) {}

  // A function's walk stops at nodes outside the function, since those lead to every other
  // function. The module's walk goes on through them.
  void BeginFunction(const llvm::Function& function);
  void BeginModule() { Begin(Reach::kModule); }
  // Begins a walk that stops at all debug information, which is far cheaper.
  void BeginBrief() { Begin(Reach::kBrief); }

  // Returns the value that represents `metadata` in the subject's digest. `metadata` may be null.
  uint64_t Reference(const llvm::Metadata* metadata);
  // Adds an instruction's or a global's attachments, but for an instruction's debug location.
  void AddAttachments(const llvm::Value& value, Digest& digest);
  // Adds the content of every node that was referred to.
  void Finish(Digest& digest);

  // The nodes at which this walk stopped.
  const std::vector<const llvm::MDNode*>& frontier() const { return frontier_; }

  void ForgetAll() { hashes_.clear(); }

 private:
  enum class Reach : uint8_t { kBrief, kFunction, kModule };

  void Begin(Reach reach);
  bool StopsAt(const llvm::MDNode& node) const;
  uint64_t HashLeaf(const llvm::Metadata* metadata);
  uint64_t HashTree(const llvm::MDNode& node, int depth);
  uint64_t Summarise(const llvm::MDNode& node, int depth);

  ConstantHasher& constants_;
  const Numbering& locals_;
  Reach reach_ = Reach::kModule;
  const llvm::MDNode* subprogram_ = nullptr;
  Numbering nodes_;
  std::vector<const llvm::MDNode*> frontier_;
  // Caches the results of Summarise for debug information, and of HashTree for other nodes.
  llvm::DenseMap<const llvm::MDNode*, uint64_t> hashes_;
  // The hash of each attachment kind's name, by the kind's number.
  std::vector<uint64_t> kind_hashes_;
};

}  // namespace lockstep::engine::llvm_probe
