#include "compiler_core/probes/llvm/guest/debug_fields.h"

#include "compiler_core/probes/llvm/guest/constant_hasher.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace lockstep::engine::llvm_probe {
namespace {

using llvm::dyn_cast;

void AddTypeFields(const llvm::DIType& type, Digest& digest) {
  digest.Add(type.getLine(), type.getAlignInBits(), type.getNumExtraInhabitants(), type.getFlags());
  if (const auto* basic = dyn_cast<llvm::DIBasicType>(&type)) {
    digest.Add(basic->getEncoding(), basic->getDataSizeInBits());
    if (const auto* fixed = dyn_cast<llvm::DIFixedPointType>(basic)) {
      digest.Add(fixed->getKind(), fixed->getFactorRaw());
      AddInteger(fixed->getNumeratorRaw(), digest);
      AddInteger(fixed->getDenominatorRaw(), digest);
    }
  } else if (const auto* derived = dyn_cast<llvm::DIDerivedType>(&type)) {
    const auto authentication = derived->getPtrAuthData();
    digest.Add(derived->getDWARFAddressSpace().value_or(-1),
               authentication ? authentication->RawData : 0);
  } else if (const auto* composite = dyn_cast<llvm::DICompositeType>(&type)) {
    digest.Add(composite->getRuntimeLang(), composite->getEnumKind().value_or(-1));
  } else if (const auto* subroutine = dyn_cast<llvm::DISubroutineType>(&type)) {
    digest.Add(subroutine->getCC());
  } else if (const auto* string = dyn_cast<llvm::DIStringType>(&type)) {
    digest.Add(string->getEncoding());
  }
}

void AddScopeFields(const llvm::DIScope& scope, Digest& digest) {
  if (const auto* program = dyn_cast<llvm::DISubprogram>(&scope)) {
    digest.Add(program->getLine(), program->getScopeLine(), program->getVirtualIndex(),
               program->getThisAdjustment(), program->getFlags(), program->getSPFlags(),
               program->getKeyInstructionsEnabled());
  } else if (const auto* block = dyn_cast<llvm::DILexicalBlock>(&scope)) {
    digest.Add(block->getLine(), block->getColumn());
  } else if (const auto* block_file = dyn_cast<llvm::DILexicalBlockFile>(&scope)) {
    digest.Add(block_file->getDiscriminator());
  } else if (const auto* type = dyn_cast<llvm::DIType>(&scope)) {
    AddTypeFields(*type, digest);
  } else if (const auto* file = dyn_cast<llvm::DIFile>(&scope)) {
    if (const auto checksum = file->getRawChecksum()) digest.Add(checksum->Kind);
  } else if (const auto* space = dyn_cast<llvm::DINamespace>(&scope)) {
    digest.Add(space->getExportSymbols());
  } else if (const auto* module = dyn_cast<llvm::DIModule>(&scope)) {
    digest.Add(module->getLineNo(), module->getIsDecl());
  } else if (const auto* common = dyn_cast<llvm::DICommonBlock>(&scope)) {
    digest.Add(common->getLineNo());
  } else if (const auto* unit = dyn_cast<llvm::DICompileUnit>(&scope)) {
    const llvm::DISourceLanguageName language = unit->getSourceLanguage();
    digest.Add(language.getName(), language.hasVersionedName() ? language.getVersion() : -1,
               unit->isOptimized(), unit->getRuntimeVersion(), unit->getEmissionKind(),
               unit->getDebugInfoForProfiling(), unit->getNameTableKind(),
               unit->getRangesBaseAddress(), unit->getDWOId(), unit->getSplitDebugInlining());
  }
}

void AddEntityFields(const llvm::DINode& node, Digest& digest) {
  digest.Add(node.getTag());
  if (const auto* scope = dyn_cast<llvm::DIScope>(&node)) {
    AddScopeFields(*scope, digest);
  } else if (const auto* local = dyn_cast<llvm::DILocalVariable>(&node)) {
    digest.Add(local->getLine(), local->getAlignInBits(), local->getArg(), local->getFlags());
  } else if (const auto* global = dyn_cast<llvm::DIGlobalVariable>(&node)) {
    digest.Add(global->getLine(), global->getAlignInBits(), global->isLocalToUnit(),
               global->isDefinition());
  } else if (const auto* label = dyn_cast<llvm::DILabel>(&node)) {
    digest.Add(label->getLine(), label->getColumn(), label->isArtificial(),
               label->getCoroSuspendIdx().value_or(-1));
  } else if (const auto* enumerator = dyn_cast<llvm::DIEnumerator>(&node)) {
    digest.Add(enumerator->isUnsigned());
    AddInteger(enumerator->getValue(), digest);
  } else if (const auto* parameter = dyn_cast<llvm::DITemplateParameter>(&node)) {
    digest.Add(parameter->isDefault());
  } else if (const auto* imported = dyn_cast<llvm::DIImportedEntity>(&node)) {
    digest.Add(imported->getLine());
  } else if (const auto* property = dyn_cast<llvm::DIObjCProperty>(&node)) {
    digest.Add(property->getLine(), property->getAttributes());
  }
}

}  // namespace

void AddFields(const llvm::MDNode& node, Digest& digest) {
  digest.Add(node.getMetadataID() << 1 | (node.isDistinct() ? 1 : 0), node.getNumOperands());
  if (const auto* location = dyn_cast<llvm::DILocation>(&node)) {
    digest.Add(location->getLine(), location->getColumn(), location->isImplicitCode(),
               location->getAtomGroup(), location->getAtomRank());
  } else if (const auto* expression = dyn_cast<llvm::DIExpression>(&node)) {
    digest.Add(expression->getNumElements());
    for (const uint64_t element : expression->getElements()) digest.Add(element);
  } else if (const auto* entity = dyn_cast<llvm::DINode>(&node)) {
    AddEntityFields(*entity, digest);
  } else if (const auto* macro = dyn_cast<llvm::DIMacro>(&node)) {
    digest.Add(macro->getMacinfoType(), macro->getLine());
  } else if (const auto* file = dyn_cast<llvm::DIMacroFile>(&node)) {
    digest.Add(file->getMacinfoType(), file->getLine());
  }
}

}  // namespace lockstep::engine::llvm_probe
