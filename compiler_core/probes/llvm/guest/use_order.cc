#include "compiler_core/probes/llvm/guest/use_order.h"

#include <algorithm>
#include <functional>

#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"

namespace lockstep::engine::llvm_probe {

UseOrder::UseOrder(const llvm::Function& function) {
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    for (const llvm::Use& use : instruction.operands()) {
      if (llvm::isa_and_present<llvm::Instruction, llvm::Argument, llvm::BasicBlock>(use.get())) {
        Note(use);
      }
    }
  }
}

UseOrder::UseOrder(const llvm::Module& module) {
  Restart(module);
  for (const llvm::Function& function : module) AddBody(function);
}

void UseOrder::Restart(const llvm::Module& module) {
  positions_.Clear();
  seen_.Clear();
  values_.clear();
  for (const llvm::GlobalValue& global : module.global_values()) NoteConstants(global);
}

void UseOrder::AddBody(const llvm::Function& function) {
  for (const llvm::BasicBlock& block : function) {
    for (const llvm::Instruction& instruction : block) NoteConstants(instruction);
  }
}

llvm::SmallVector<unsigned> UseOrder::Of(const llvm::Value& value) const {
  llvm::SmallVector<unsigned> order;
  for (const llvm::Use& use : value.uses()) {
    // Skip uses that are not in the IR, such as those by a dead constant.
    if (const unsigned position = positions_.Find(&use)) order.push_back(position);
  }
  if (std::ranges::is_sorted(order, std::greater())) return {};
  llvm::SmallVector<unsigned> sorted = order;
  std::ranges::sort(sorted);
  for (unsigned& entry : order) entry = std::ranges::lower_bound(sorted, entry) - sorted.begin();
  return order;
}

// Returns whether this is the first use of its value.
bool UseOrder::Note(const llvm::Use& use) {
  if (use->hasOneUse()) return true;
  positions_.Add(&use);
  if (seen_.Add(use.get()) <= values_.size()) return false;
  values_.push_back(use.get());
  return true;
}

void UseOrder::NoteConstants(const llvm::User& user) {
  for (const llvm::Use& use : user.operands()) {
    if (!llvm::isa_and_present<llvm::Constant, llvm::InlineAsm>(use.get())) continue;
    if (!use->hasUseList() || !Note(use)) continue;
    if (llvm::isa<llvm::Constant>(use.get()) && !llvm::isa<llvm::GlobalValue>(use.get())) {
      NoteConstants(*llvm::cast<llvm::Constant>(use.get()));
    }
  }
}

}  // namespace lockstep::engine::llvm_probe
