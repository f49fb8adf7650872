#include "compiler_core/probes/llvm/guest/machine_hasher.h"

#include <string>

#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/MC/MCDwarf.h"
#include "llvm/MC/MCSymbol.h"
#include "llvm/Support/raw_ostream.h"

namespace lockstep::engine::llvm_probe {
namespace {

using llvm::MachineOperand;
using llvm::MCCFIInstruction;

void AddFrame(const llvm::MachineFrameInfo& frame, Digest& digest) {
  digest.Add(frame.getStackSize(), frame.getMaxAlign().value(), frame.getOffsetAdjustment(),
             frame.hasCalls(), frame.adjustsStack());
  for (int index = frame.getObjectIndexBegin(); index < frame.getObjectIndexEnd(); ++index) {
    if (frame.isDeadObjectIndex(index)) continue;
    digest.Add(index, frame.getObjectSize(index), frame.getObjectAlign(index).value(),
               frame.getObjectOffset(index), frame.getStackID(index));
  }
  for (const llvm::CalleeSavedInfo& saved : frame.getCalleeSavedInfo()) {
    digest.Add(saved.getReg().id());
  }
}

void AddRegisters(const llvm::MachineRegisterInfo& registers, Digest& digest) {
  for (unsigned index = 0; index < registers.getNumVirtRegs(); ++index) {
    const llvm::Register reg = llvm::Register::index2VirtReg(index);
    if (registers.reg_empty(reg)) continue;
    if (const llvm::TargetRegisterClass* kind = registers.getRegClassOrNull(reg)) {
      digest.Add(kind->getID());
    } else if (const llvm::RegisterBank* bank = registers.getRegBankOrNull(reg)) {
      digest.Add(~bank->getID());
    }
    digest.Add(registers.getType(reg).getUniqueRAWLLTData());
    if (const auto* hints = registers.getRegAllocationHints(reg)) {
      for (const llvm::Register hint : hints->second) digest.Add(hints->first, hint.id());
    }
  }
  for (const auto& [physical, copy] : registers.liveins()) digest.Add(physical.id(), copy.id());
}

void AddBlockHeader(const llvm::MachineBasicBlock& block, Digest& digest) {
  digest.Add(block.getNumber(), block.getAlignment().value(), block.isEHPad(),
             block.hasAddressTaken(), block.getSectionID().Type, block.getSectionID().Number,
             block.succ_size(), block.pred_size());
  for (auto successor = block.succ_begin(); successor != block.succ_end(); ++successor) {
    digest.Add((*successor)->getNumber(), block.getSuccProbability(successor).getNumerator());
  }
  for (const llvm::MachineBasicBlock* predecessor : block.predecessors()) {
    digest.Add(predecessor->getNumber());
  }
  for (const auto& live : block.liveins_dbg()) {
    digest.Add(live.PhysReg.id(), live.LaneMask.getAsInteger());
  }
}

// Each getter is valid for some operations only.
void AddUnwindRule(const MCCFIInstruction& rule, Digest& digest) {
  digest.Add(rule.getOperation());
  switch (rule.getOperation()) {
    case MCCFIInstruction::OpDefCfa:
    case MCCFIInstruction::OpOffset:
    case MCCFIInstruction::OpRelOffset:
      digest.Add(rule.getRegister(), rule.getOffset());
      break;
    case MCCFIInstruction::OpDefCfaRegister:
    case MCCFIInstruction::OpRestore:
    case MCCFIInstruction::OpSameValue:
    case MCCFIInstruction::OpUndefined:
      digest.Add(rule.getRegister());
      break;
    case MCCFIInstruction::OpRegister:
      digest.Add(rule.getRegister(), rule.getRegister2());
      break;
    case MCCFIInstruction::OpDefCfaOffset:
    case MCCFIInstruction::OpAdjustCfaOffset:
    case MCCFIInstruction::OpGnuArgsSize:
      digest.Add(rule.getOffset());
      break;
    case MCCFIInstruction::OpEscape:
      digest.AddText(rule.getValues());
      break;
    default:
      break;
  }
}

uint64_t HashRegister(const MachineOperand& operand) {
  const auto pack = [](uint64_t word, auto... flags) {
    ((word = word << 1 | uint64_t{flags}), ...);
    return word;
  };
  return pack(uint64_t{operand.getReg().id()} << 16 | operand.getSubReg(), operand.isDef(),
              operand.isImplicit(), operand.isDead(), operand.isKill(), operand.isUndef(),
              operand.isEarlyClobber(), operand.isTied(), operand.isInternalRead(),
              operand.getReg().isPhysical() && operand.isRenamable());
}

}  // namespace

SubjectDigests MachineHasher::Hash(const llvm::MachineFunction& function) {
  function_ = &function;
  instructions_.Clear();
  symbols_.Clear();
  Digest shape;
  // Of the IR, only the function's header still reaches the output.
  shape.Add(ir_.HashGlobal(function.getFunction()), function.getAlignment().value());
  ir_.metadata().BeginBrief();
  AddFrame(function.getFrameInfo(), shape);
  AddRegisters(function.getRegInfo(), shape);
  AddTables(function, shape);
  for (const llvm::MachineBasicBlock& block : function) {
    AddBlockHeader(block, shape);
    for (const llvm::MachineInstr& instruction : block.instrs()) AddInstruction(instruction, shape);
  }
  ir_.metadata().Finish(shape);
  return Combine(shape.Finish(), HashUses());
}

void MachineHasher::AddTables(const llvm::MachineFunction& function, Digest& digest) {
  for (const llvm::MachineConstantPoolEntry& entry : function.getConstantPool()->getConstants()) {
    digest.Add(entry.getAlign().value());
    if (entry.isMachineConstantPoolEntry()) {
      std::string text;
      llvm::raw_string_ostream stream(text);
      entry.Val.MachineCPVal->print(stream);
      digest.AddText(text);
    } else {
      digest.Add(ir_.constants().Hash(*entry.Val.ConstVal));
    }
  }
  if (const llvm::MachineJumpTableInfo* tables = function.getJumpTableInfo()) {
    for (const llvm::MachineJumpTableEntry& table : tables->getJumpTables()) {
      digest.Add(table.MBBs.size());
      for (const llvm::MachineBasicBlock* block : table.MBBs) digest.Add(block->getNumber());
    }
  }
  for (const auto& variable : function.getVariableDbgInfo()) {
    digest.Add(ir_.metadata().Reference(variable.Var),
               variable.inStackSlot() ? variable.getStackSlot() : 0);
  }
}

void MachineHasher::AddInstruction(const llvm::MachineInstr& instruction, Digest& digest) {
  if (function_->getRegInfo().getNumVirtRegs() != 0) instructions_.Add(&instruction);
  digest.Add(uint64_t{instruction.getFlags()} << 32 | instruction.getOpcode(),
             uint64_t{instruction.peekDebugInstrNum()} << 32 | instruction.getNumOperands());
  for (const MachineOperand& operand : instruction.operands()) {
    if (operand.isReg()) {
      digest.Add(HashRegister(operand));
    } else {
      AddOperand(operand, digest);
    }
  }
  for (const llvm::MachineMemOperand* access : instruction.memoperands()) {
    AddAccess(*access, digest);
  }
  for (const llvm::MDNode* node : {instruction.getDebugLoc().getAsMDNode(),
                                   instruction.getPCSections(), instruction.getHeapAllocMarker()}) {
    if (node != nullptr) digest.Add(ir_.metadata().Reference(node));
  }
  if (const auto* symbol = instruction.getPreInstrSymbol()) digest.Add(0, HashSymbol(symbol));
  if (const auto* symbol = instruction.getPostInstrSymbol()) digest.Add(1, HashSymbol(symbol));
  if (const uint32_t type = instruction.getCFIType()) digest.Add(type);
}

void MachineHasher::AddOperand(const MachineOperand& operand, Digest& digest) {
  ConstantHasher& constants = ir_.constants();
  digest.Add(operand.getTargetFlags() << 8 | operand.getType());
  switch (operand.getType()) {
    case MachineOperand::MO_Register:
      return digest.Add(HashRegister(operand));
    case MachineOperand::MO_Immediate:
      return digest.Add(operand.getImm());
    case MachineOperand::MO_CImmediate:
      return digest.Add(constants.Hash(*operand.getCImm()));
    case MachineOperand::MO_FPImmediate:
      return digest.Add(constants.Hash(*operand.getFPImm()));
    case MachineOperand::MO_MachineBasicBlock:
      return digest.Add(operand.getMBB()->getNumber());
    case MachineOperand::MO_FrameIndex:
    case MachineOperand::MO_JumpTableIndex:
      return digest.Add(operand.getIndex());
    case MachineOperand::MO_ConstantPoolIndex:
    case MachineOperand::MO_TargetIndex:
      return digest.Add(operand.getIndex(), operand.getOffset());
    case MachineOperand::MO_ExternalSymbol:
      return digest.Add(HashBytes(operand.getSymbolName()), operand.getOffset());
    case MachineOperand::MO_GlobalAddress:
      return digest.Add(constants.Hash(*operand.getGlobal()), operand.getOffset());
    case MachineOperand::MO_BlockAddress:
      return digest.Add(constants.Hash(*operand.getBlockAddress()), operand.getOffset());
    case MachineOperand::MO_RegisterMask:
    case MachineOperand::MO_RegisterLiveOut: {
      const uint32_t* mask = operand.isRegMask() ? operand.getRegMask() : operand.getRegLiveOut();
      const unsigned registers = function_->getSubtarget().getRegisterInfo()->getNumRegs();
      return digest.AddText({reinterpret_cast<const char*>(mask),
                             MachineOperand::getRegMaskSize(registers) * sizeof *mask});
    }
    case MachineOperand::MO_Metadata:
      return digest.Add(ir_.metadata().Reference(operand.getMetadata()));
    case MachineOperand::MO_MCSymbol:
      return digest.Add(HashSymbol(operand.getMCSymbol()));
    case MachineOperand::MO_CFIIndex:
      return AddUnwindRule(function_->getFrameInstructions()[operand.getCFIIndex()], digest);
    case MachineOperand::MO_IntrinsicID:
      return digest.Add(operand.getIntrinsicID());
    case MachineOperand::MO_Predicate:
      return digest.Add(operand.getPredicate());
    case MachineOperand::MO_ShuffleMask:
      for (const int lane : operand.getShuffleMask()) digest.Add(lane);
      return;
    case MachineOperand::MO_DbgInstrRef:
      return digest.Add(operand.getInstrRefInstrIndex(), operand.getInstrRefOpIndex());
    case MachineOperand::MO_LaneMask:
      return digest.Add(operand.getLaneMask().getAsInteger());
  }
}

void MachineHasher::AddAccess(const llvm::MachineMemOperand& access, Digest& digest) {
  digest.Add(access.getFlags(), access.getMemoryType().getUniqueRAWLLTData(), access.getOffset(),
             access.getBaseAlign().value(), access.getAddrSpace(), access.getSuccessOrdering(),
             access.getFailureOrdering(),
             HashSyncScope(function_->getFunction().getContext(), access.getSyncScopeID()));
  if (const llvm::PseudoSourceValue* source = access.getPseudoValue()) {
    const auto* slot = llvm::dyn_cast<llvm::FixedStackPseudoSourceValue>(source);
    digest.Add(source->kind(), slot != nullptr ? slot->getFrameIndex() : 0);
  }
  const llvm::AAMDNodes aliasing = access.getAAInfo();
  for (const llvm::MDNode* node : {aliasing.TBAA, aliasing.Scope, aliasing.NoAlias}) {
    if (node != nullptr) digest.Add(ir_.metadata().Reference(node));
  }
}

// Temporary labels are numbered across the whole module, so hash the order of their first use in
// this function instead of their names.
uint64_t MachineHasher::HashSymbol(const llvm::MCSymbol* symbol) {
  return symbol->isTemporary() ? symbols_.Add(symbol) : HashBytes(symbol->getName());
}

uint64_t MachineHasher::HashUses() const {
  const llvm::MachineRegisterInfo& registers = function_->getRegInfo();
  Digest digest;
  for (unsigned index = 0; index < registers.getNumVirtRegs(); ++index) {
    for (const MachineOperand& use : registers.reg_operands(llvm::Register::index2VirtReg(index))) {
      digest.Add(instructions_.Find(use.getParent()));
    }
  }
  return digest.Finish();
}

}  // namespace lockstep::engine::llvm_probe
