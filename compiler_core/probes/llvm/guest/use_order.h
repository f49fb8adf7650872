#pragma once

#include <vector>

#include "compiler_core/probes/llvm/guest/numbering.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Module.h"

namespace lockstep::engine::llvm_probe {

// Describes use-lists without addresses, as permutations of the order in which the uses stand.
class UseOrder {
 public:
  // Of a function's arguments, blocks and instructions.
  explicit UseOrder(const llvm::Function& function);
  // Of globals and the constants made of them, whose use-lists span functions.
  explicit UseOrder(const llvm::Module& module);

  // The same for a module in steps, so that each body can be read while it is in the cache.
  UseOrder() = default;
  void Restart(const llvm::Module& module);
  void AddBody(const llvm::Function& function);

  // The values that have several uses, by first use.
  const std::vector<const llvm::Value*>& values() const { return values_; }

  // For each entry of the value's use-list, how many uses stand before it. Empty if the list runs
  // from the last use to the first, as it does where nothing has disturbed it.
  llvm::SmallVector<unsigned> Of(const llvm::Value& value) const;

 private:
  bool Note(const llvm::Use& use);
  void NoteConstants(const llvm::User& user);

  Numbering positions_;
  Numbering seen_;
  std::vector<const llvm::Value*> values_;
};

}  // namespace lockstep::engine::llvm_probe
