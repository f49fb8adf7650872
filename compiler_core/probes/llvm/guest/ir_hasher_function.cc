// The half of IrHasher that walks a function's body. It runs after most passes, so it is hot.

#include "compiler_core/probes/llvm/guest/ir_hasher.h"
#include "llvm/IR/DebugProgramInstruction.h"
#include "llvm/IR/Instructions.h"

namespace lockstep::engine::llvm_probe {
namespace {

using llvm::cast;
using llvm::dyn_cast;
using llvm::Instruction;

// Each kind of instruction packs its small fields into one protected word: alignment, volatile,
// atomic ordering, predicate, calling convention and tail call kind. Hashing that word covers them
// all. This subclass exists only to get access to it.
struct PackedFields : llvm::Value {
  static uint64_t Of(const llvm::Value& value) {
    return (value.*&PackedFields::getSubclassDataFromValue)();
  }
};

}  // namespace

uint64_t HashSyncScope(const llvm::LLVMContext& context, llvm::SyncScope::ID scope) {
  if (scope <= llvm::SyncScope::System) return scope;
  return HashBytes(context.getSyncScopeName(scope).value_or(""));
}

SubjectDigests IrHasher::HashFunction(const llvm::Function& function) {
  constants_.ForgetConstants();
  metadata_.BeginFunction(function);
  locals_.Clear();
  // Asking a declaration for its arguments would allocate them, and so change the compiler's heap.
  if (!function.empty()) {
    for (const llvm::Argument& argument : function.args()) locals_.Add(&argument);
  }
  for (const llvm::BasicBlock& block : function) {
    locals_.Add(&block);
    for (const Instruction& instruction : block) locals_.Add(&instruction);
  }

  Digest shape;
  AddGlobal(function, shape);
  for (const llvm::BasicBlock& block : function) {
    shape.Add(0);
    for (const Instruction& instruction : block) AddInstruction(instruction, shape);
  }
  metadata_.Finish(shape);
  return Combine(shape.Finish(), HashNamesAndUses());
}

void IrHasher::AddInstruction(const Instruction& instruction, Digest& digest) {
  const bool has_location = static_cast<bool>(instruction.getDebugLoc());
  const bool has_attachments = instruction.hasMetadataOtherThanDebugLoc();
  const bool has_records = instruction.DebugMarker != nullptr && !instruction.DebugMarker->empty();
  digest.Add(uint64_t{instruction.getNumOperands()} << 36 | uint64_t{has_location} << 34 |
                 uint64_t{has_attachments} << 33 | uint64_t{has_records} << 32 |
                 PackedFields::Of(instruction) << 16 |
                 instruction.getRawSubclassOptionalData() << 8 | instruction.getOpcode(),
             constants_.Hash(instruction.getType()));
  for (const llvm::Value* operand : instruction.operand_values()) digest.Add(HashOperand(operand));
  AddOpcodeFields(instruction, digest);
  if (has_location) digest.Add(metadata_.Reference(instruction.getDebugLoc().getAsMDNode()));
  if (has_attachments) metadata_.AddAttachments(instruction, digest);
  if (has_records) AddDebugRecords(instruction, digest);
}

// Adds the fields of an instruction that are neither operands nor in the packed word.
void IrHasher::AddOpcodeFields(const Instruction& instruction, Digest& digest) {
  switch (instruction.getOpcode()) {
    case Instruction::Alloca:
      digest.Add(constants_.Hash(cast<llvm::AllocaInst>(instruction).getAllocatedType()));
      break;
    case Instruction::GetElementPtr:
      digest.Add(
          constants_.Hash(cast<llvm::GetElementPtrInst>(instruction).getSourceElementType()));
      break;
    case Instruction::Load:
    case Instruction::Store:
    case Instruction::Fence:
    case Instruction::AtomicCmpXchg:
    case Instruction::AtomicRMW:
      if (const auto scope = llvm::getAtomicSyncScopeID(&instruction)) {
        digest.Add(HashSyncScope(instruction.getContext(), *scope));
      }
      break;
    case Instruction::Call:
    case Instruction::Invoke:
    case Instruction::CallBr: {
      const auto& call = cast<llvm::CallBase>(instruction);
      digest.Add(constants_.Hash(call.getFunctionType()), constants_.Hash(call.getAttributes()));
      for (const llvm::CallBase::BundleOpInfo& bundle : call.bundle_op_infos()) {
        digest.Add(HashBytes(bundle.Tag->getKey()), bundle.Begin, bundle.End);
      }
      break;
    }
    case Instruction::PHI:
      for (const llvm::BasicBlock* block : cast<llvm::PHINode>(instruction).blocks()) {
        digest.Add(locals_.Find(block));
      }
      break;
    case Instruction::Switch:
      for (const auto& entry : cast<llvm::SwitchInst>(instruction).cases()) {
        digest.Add(HashOperand(entry.getCaseValue()));
      }
      break;
    case Instruction::ShuffleVector:
      for (const int lane : cast<llvm::ShuffleVectorInst>(instruction).getShuffleMask()) {
        digest.Add(lane);
      }
      break;
    case Instruction::ExtractValue:
      for (const unsigned i : cast<llvm::ExtractValueInst>(instruction).indices()) digest.Add(i);
      break;
    case Instruction::InsertValue:
      for (const unsigned i : cast<llvm::InsertValueInst>(instruction).indices()) digest.Add(i);
      break;
    default:
      break;
  }
}

void IrHasher::AddDebugRecords(const Instruction& instruction, Digest& digest) {
  for (const llvm::DbgRecord& record : instruction.getDbgRecordRange()) {
    digest.Add(record.getRecordKind(), metadata_.Reference(record.getDebugLoc().getAsMDNode()));
    if (const auto* label = dyn_cast<llvm::DbgLabelRecord>(&record)) {
      digest.Add(metadata_.Reference(label->getRawLabel()));
      continue;
    }
    const auto& variable = cast<llvm::DbgVariableRecord>(record);
    const auto add = [&](const llvm::Metadata* part) { digest.Add(metadata_.Reference(part)); };
    digest.Add(variable.getType());
    add(variable.getRawLocation());
    add(variable.getRawVariable());
    add(variable.getRawExpression());
    if (variable.isDbgAssign()) {
      add(variable.getRawAssignID());
      add(variable.getRawAddress());
      add(variable.getRawAddressExpression());
    }
  }
}

uint64_t IrHasher::HashOperand(const llvm::Value* value) {
  if (value == nullptr) return 0;
  if (llvm::isa<Instruction, llvm::BasicBlock, llvm::Argument>(value)) return locals_.Find(value);
  if (const auto* constant = dyn_cast<llvm::Constant>(value)) return constants_.Hash(*constant);
  if (const auto* wrapper = dyn_cast<llvm::MetadataAsValue>(value)) {
    return metadata_.Reference(wrapper->getMetadata());
  }
  if (const auto* assembly = dyn_cast<llvm::InlineAsm>(value)) return constants_.Hash(*assembly);
  return 0;
}

// Hashes what only the exact digest covers: the names of local values, and their use-list order.
uint64_t IrHasher::HashNamesAndUses() const {
  Digest digest;
  for (uint32_t number = 1; number <= locals_.size(); ++number) {
    const auto* value = locals_.Get<llvm::Value>(number);
    if (value->hasName()) digest.Add(number, HashBytes(value->getName()));
    if (value->use_empty() || value->hasOneUse()) continue;
    for (const llvm::Use& use : value->uses()) {
      const llvm::User* user = use.getUser();
      if (const uint64_t position = locals_.Find(user)) {
        digest.Add(position << 32 | (&use - user->op_begin()));
      }
    }
  }
  return digest.Finish();
}

}  // namespace lockstep::engine::llvm_probe
