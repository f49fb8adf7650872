#pragma once

#include <vector>

#include "compiler_core/probes/llvm/guest/numbering.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Module.h"

namespace lockstep::engine::llvm_probe {

// Describes the order of use-lists without addresses.
//
// LLVM keeps the uses of a value in a linked list, and passes iterate over it. So two modules that
// print the same can still be compiled differently. This class numbers the uses in the order in
// which they appear in the IR, and describes each use-list as a permutation of those numbers.
class UseOrder {
 public:
  // Covers a function's arguments, blocks and instructions.
  explicit UseOrder(const llvm::Function& function);
  // Covers the globals and the constants made from them, whose use-lists span functions.
  explicit UseOrder(const llvm::Module& module);

  // Builds the same for a module in steps, so that each body can be read while it is in the CPU's
  // cache. Call Restart, and then AddBody for each function.
  UseOrder() = default;
  void Restart(const llvm::Module& module);
  void AddBody(const llvm::Function& function);

  // The values that have several uses, by first use.
  const std::vector<const llvm::Value*>& values() const { return values_; }

  // For each entry of the value's use-list, returns how many of the value's uses come before it in
  // the IR. Returns nothing if the list has its usual order, from the last use to the first.
  llvm::SmallVector<unsigned> Of(const llvm::Value& value) const;

 private:
  bool Note(const llvm::Use& use);
  void NoteConstants(const llvm::User& user);

  Numbering positions_;
  Numbering seen_;
  std::vector<const llvm::Value*> values_;
};

}  // namespace lockstep::engine::llvm_probe
