// The half of IrHasher that walks what lies outside the bodies of functions.

#include "compiler_core/probes/llvm/guest/ir_hasher.h"
#include "llvm/IR/Comdat.h"

namespace lockstep::engine::llvm_probe {
namespace {

using llvm::dyn_cast;

uint64_t HashUses(const UseOrder& uses) {
  Digest digest;
  for (const llvm::Value* value : uses.values()) {
    const llvm::SmallVector<unsigned> order = uses.Of(*value);
    if (!order.empty()) digest.AddText(value->getName());
    for (const unsigned position : order) digest.Add(position);
  }
  return digest.Finish();
}

}  // namespace

SubjectDigests IrHasher::HashModule(
    const llvm::Module& module,
    llvm::function_ref<void(const llvm::Function&, SubjectDigests)> visit) {
  constants_.ForgetAll();
  metadata_.ForgetAll();
  global_uses_.Restart(module);
  Digest shape;
  std::vector<const llvm::MDNode*> frontier;
  for (const llvm::Function& function : module) {
    const SubjectDigests digests = HashFunction(function);
    global_uses_.AddBody(function);
    llvm::append_range(frontier, metadata_.frontier());
    shape.AddText(function.getName());
    visit(function, digests);
  }

  locals_.Clear();
  metadata_.BeginModule();
  shape.AddText(module.getSourceFileName());
  shape.AddText(module.getTargetTriple().str());
  shape.AddText(module.getDataLayoutStr());
  shape.AddText(module.getModuleInlineAsm());
  for (const llvm::GlobalValue& global : module.global_values()) {
    if (!llvm::isa<llvm::Function>(global)) AddGlobal(global, shape);
  }
  for (const llvm::NamedMDNode& list : module.named_metadata()) {
    shape.AddText(list.getName());
    for (const llvm::MDNode* node : list.operands()) shape.Add(metadata_.Reference(node));
  }
  for (const llvm::MDNode* node : frontier) shape.Add(metadata_.Reference(node));
  metadata_.Finish(shape);
  // The module's identifier only appears in a comment of printed IR, so it is left out of the
  // shape.
  return Combine(shape.Finish(),
                 HashWords(HashBytes(module.getModuleIdentifier()), HashUses(global_uses_)));
}

uint64_t IrHasher::HashGlobal(const llvm::GlobalValue& global) {
  constants_.ForgetConstants();
  metadata_.BeginBrief();
  Digest digest;
  AddGlobal(global, digest);
  metadata_.Finish(digest);
  return digest.Finish();
}

void IrHasher::AddGlobal(const llvm::GlobalValue& global, Digest& digest) {
  digest.Add(constants_.Hash(global), constants_.Hash(global.getValueType()), global.getLinkage(),
             global.getVisibility(), global.getUnnamedAddr(), global.getDLLStorageClass(),
             global.getThreadLocalMode(), global.isDSOLocal(), global.hasPartition());
  if (global.hasPartition()) digest.AddText(global.getPartition());
  if (global.hasSanitizerMetadata()) {
    const llvm::GlobalValue::SanitizerMetadata& flags = global.getSanitizerMetadata();
    digest.Add(flags.NoAddress, flags.NoHWAddress, flags.Memtag, flags.IsDynInit);
  }
  if (const auto* object = dyn_cast<llvm::GlobalObject>(&global)) {
    digest.Add(object->hasSection() ? HashBytes(object->getSection()) : 0);
    if (const llvm::Comdat* comdat = object->getComdat()) {
      digest.Add(HashBytes(comdat->getName()), comdat->getSelectionKind());
    }
    metadata_.AddAttachments(*object, digest);
  }

  if (const auto* function = dyn_cast<llvm::Function>(&global)) {
    digest.Add(llvm::encode(function->getAlign()), function->getCallingConv(),
               constants_.Hash(function->getAttributes()),
               function->hasGC() ? HashBytes(function->getGC()) : 0,
               function->hasPersonalityFn() ? HashOperand(function->getPersonalityFn()) : 0,
               function->hasPrefixData() ? HashOperand(function->getPrefixData()) : 0,
               function->hasPrologueData() ? HashOperand(function->getPrologueData()) : 0);
    return;
  }
  if (const auto* variable = dyn_cast<llvm::GlobalVariable>(&global)) {
    digest.Add(llvm::encode(variable->getAlign()), variable->isConstant(),
               variable->isExternallyInitialized(), variable->getCodeModelRaw(),
               constants_.Hash(variable->getAttributes()));
  }
  // An initialiser, an aliasee or a resolver.
  for (const llvm::Value* operand : global.operand_values()) digest.Add(HashOperand(operand));
}

}  // namespace lockstep::engine::llvm_probe
