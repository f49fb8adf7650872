#include "compiler_core/probes/llvm/guest/ir_text.h"

#include <algorithm>

#include "compiler_core/probes/llvm/guest/metadata_hasher.h"
#include "compiler_core/probes/llvm/guest/use_order.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/Support/raw_ostream.h"

namespace lockstep::engine::llvm_probe {
namespace {

// Gathers metadata nodes, to print them with all that they reach.
class NodeList {
 public:
  void Add(const llvm::Metadata* metadata) {
    const auto* node = llvm::dyn_cast_if_present<llvm::MDNode>(metadata);
    // An expression is printed where it is used.
    if (node != nullptr && !llvm::isa<llvm::DIExpression>(node)) nodes_.insert(node);
  }

  template <typename Owner>
  void AddAttachments(const Owner& owner) {
    llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>> attachments;
    owner.getAllMetadata(attachments);
    for (const auto& [kind, node] : attachments) Add(node);
  }

  void AddFunction(const llvm::Function& function) {
    AddAttachments(function);
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      AddAttachments(instruction);
      for (const llvm::Value* operand : instruction.operand_values()) {
        if (const auto* wrapper = llvm::dyn_cast_if_present<llvm::MetadataAsValue>(operand)) {
          Add(wrapper->getMetadata());
        }
      }
      for (const llvm::DbgRecord& record : instruction.getDbgRecordRange()) {
        Add(record.getDebugLoc().getAsMDNode());
        if (const auto* variable = llvm::dyn_cast<llvm::DbgVariableRecord>(&record)) {
          Add(variable->getRawVariable());
        }
      }
    }
  }

  // Prints the nodes and all that they refer to. If `function` is not null, does not follow nodes
  // that describe something outside it.
  void Print(const llvm::Function* function, llvm::ModuleSlotTracker& slots,
             llvm::raw_ostream& out) {
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const llvm::MDNode* node = nodes_[index];
      node->print(out, slots, slots.getModule());
      out << "\n";
      if (function != nullptr && IsOutside(*node, *function)) continue;
      for (const llvm::MDOperand& operand : node->operands()) Add(operand.get());
    }
  }

 private:
  llvm::SetVector<const llvm::MDNode*> nodes_;
};

void PrintUseOrder(const UseOrder& uses, llvm::ModuleSlotTracker& slots, llvm::raw_ostream& out) {
  for (const llvm::Value* value : uses.values()) {
    const llvm::SmallVector<unsigned> order = uses.Of(*value);
    if (order.empty()) continue;
    out << "; use-list order of ";
    value->printAsOperand(out, /*PrintType=*/false, slots);
    out << ":";
    for (const unsigned position : order) out << " " << position;
    out << "\n";
  }
}

// LLVM's printer would create the declaration's arguments, and so change later allocations.
void PrintDeclaration(const llvm::Function& function, llvm::raw_ostream& out) {
  out << "declare " << (function.hasExternalWeakLinkage() ? "extern_weak " : "")
      << (function.isDSOLocal() ? "dso_local " : "") << "cc " << function.getCallingConv() << " "
      << *function.getFunctionType() << " @" << function.getName()
      << (function.hasGlobalUnnamedAddr() ? " unnamed_addr" : "")
      << (function.getUnnamedAddr() == llvm::GlobalValue::UnnamedAddr::Local ? " local_unnamed_addr"
                                                                             : "")
      << "\n";
  function.getAttributes().print(out);
}

}  // namespace

std::string FunctionText(const llvm::Function& function) {
  std::string text;
  llvm::raw_string_ostream out(text);
  if (function.empty()) {
    PrintDeclaration(function, out);
    return text;
  }
  llvm::ModuleSlotTracker slots(function.getParent(), /*ShouldInitializeAllMetadata=*/false);
  static_cast<const llvm::Value&>(function).print(out, slots);
  // Printing a function makes the tracker forget its local names.
  llvm::ModuleSlotTracker local_slots(function.getParent(), /*ShouldInitializeAllMetadata=*/false);
  local_slots.incorporateFunction(function);
  PrintUseOrder(UseOrder(function), local_slots, out);

  llvm::SetVector<llvm::AttributeSet> groups;
  groups.insert(function.getAttributes().getFnAttrs());
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
      groups.insert(call->getAttributes().getFnAttrs());
    }
  }
  for (const llvm::AttributeSet group : groups) {
    if (group.hasAttributes()) out << "; attributes { " << group.getAsString() << " }\n";
  }
  NodeList nodes;
  nodes.AddFunction(function);
  nodes.Print(&function, slots, out);
  return text;
}

std::string MachineFunctionText(const llvm::MachineFunction& function) {
  std::string text;
  llvm::raw_string_ostream out(text);
  function.print(out);
  llvm::DenseMap<const llvm::MachineInstr*, unsigned> positions;
  for (const llvm::MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& instruction : block.instrs()) {
      positions.try_emplace(&instruction, positions.size());
    }
  }
  const llvm::MachineRegisterInfo& registers = function.getRegInfo();
  for (unsigned index = 0; index < registers.getNumVirtRegs(); ++index) {
    llvm::SmallVector<unsigned> order;
    for (const auto& use : registers.reg_operands(llvm::Register::index2VirtReg(index))) {
      order.push_back(positions.lookup(use.getParent()));
    }
    if (std::ranges::is_sorted(order)) continue;
    llvm::SmallVector<unsigned> sorted = order;
    std::ranges::sort(sorted);
    out << "; use-list order of %" << index << ":";
    for (const unsigned position : order) {
      out << " " << std::ranges::lower_bound(sorted, position) - sorted.begin();
    }
    out << "\n";
  }
  return text;
}

std::string ModuleText(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::ModuleSlotTracker slots(&module);
  out << "; ModuleID = '" << module.getModuleIdentifier() << "'\n"
      << "source_filename = \"" << module.getSourceFileName() << "\"\n"
      << "target datalayout = \"" << module.getDataLayoutStr() << "\"\n"
      << "target triple = \"" << module.getTargetTriple().str() << "\"\n";
  if (!module.getModuleInlineAsm().empty()) out << "module asm " << module.getModuleInlineAsm();

  NodeList nodes;
  for (const llvm::GlobalValue& global : module.global_values()) {
    if (llvm::isa<llvm::Function>(global)) continue;
    global.print(out, slots);
    if (!text.ends_with('\n')) out << "\n";
    if (const auto* object = llvm::dyn_cast<llvm::GlobalObject>(&global)) {
      nodes.AddAttachments(*object);
    }
  }
  for (const llvm::Function& function : module) {
    out << (function.empty() ? "declare " : "define ");
    function.printAsOperand(out, /*PrintType=*/false, slots);
    out << "\n";
  }
  PrintUseOrder(UseOrder(module), slots, out);
  for (const llvm::NamedMDNode& list : module.named_metadata()) {
    list.print(out, slots);
    for (const llvm::MDNode* node : list.operands()) nodes.Add(node);
  }
  // Most types are reached only from the functions that use them.
  if (module.getNamedMetadata("llvm.dbg.cu") != nullptr) {
    for (const llvm::Function& function : module) nodes.AddAttachments(function);
  }
  nodes.Print(nullptr, slots, out);
  return text;
}

}  // namespace lockstep::engine::llvm_probe
