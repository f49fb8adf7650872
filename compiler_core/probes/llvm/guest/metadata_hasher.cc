#include "compiler_core/probes/llvm/guest/metadata_hasher.h"

#include <utility>

#include "compiler_core/probes/llvm/guest/debug_fields.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/GlobalObject.h"
#include "llvm/IR/Instruction.h"
#include "llvm/IR/LLVMContext.h"

namespace lockstep::engine::llvm_probe {
namespace {

using llvm::dyn_cast;
using llvm::dyn_cast_if_present;
using llvm::isa;

// This is deep enough to reach the name of the type in "pointer to const T".
constexpr int kSummaryDepth = 2;
// Each level takes a kilobyte of the compiler's stack. Deeper nodes are numbered like any other.
constexpr int kTreeDepth = 128;

bool IsOutsideOf(const llvm::MDNode& node, const llvm::MDNode* subprogram) {
  if (isa<llvm::DISubprogram>(node)) return &node != subprogram;
  return isa<llvm::DINode>(node) &&
         !isa<llvm::DILocalScope, llvm::DILocalVariable, llvm::DILabel>(node);
}

}  // namespace

bool IsOutside(const llvm::MDNode& node, const llvm::Function& function) {
  return IsOutsideOf(node, function.getMetadata(llvm::LLVMContext::MD_dbg));
}

void MetadataHasher::BeginFunction(const llvm::Function& function) {
  Begin(Reach::kFunction);
  subprogram_ = function.getMetadata(llvm::LLVMContext::MD_dbg);
}

bool MetadataHasher::StopsAt(const llvm::MDNode& node) const {
  if (reach_ == Reach::kBrief) return isa<llvm::DINode, llvm::DILocation>(node);
  return reach_ == Reach::kFunction && IsOutsideOf(node, subprogram_);
}

void MetadataHasher::Begin(Reach reach) {
  reach_ = reach;
  nodes_.Clear();
  frontier_.clear();
}

uint64_t MetadataHasher::Reference(const llvm::Metadata* metadata) {
  const auto* node = dyn_cast_if_present<llvm::MDNode>(metadata);
  if (node == nullptr) return HashLeaf(metadata);
  if (StopsAt(*node)) {
    frontier_.push_back(node);
    uint64_t& summary = hashes_[node];
    if (summary == 0) summary = Summarise(*node, kSummaryDepth);
    return summary;
  }
  const uint64_t tree = HashTree(*node, kTreeDepth);
  return tree != 0 ? tree : nodes_.Add(node);
}

void MetadataHasher::AddAttachments(const llvm::Value& value, Digest& digest) {
  llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>, 8> attachments;
  if (const auto* instruction = dyn_cast<llvm::Instruction>(&value)) {
    instruction->getAllMetadataOtherThanDebugLoc(attachments);
  } else if (const auto* global = dyn_cast<llvm::GlobalObject>(&value)) {
    global->getAllMetadata(attachments);
  }
  digest.Add(attachments.size());
  for (const auto& [kind, node] : attachments) {
    // The number of a custom kind depends on which kinds came before it.
    if (kind >= kind_hashes_.size()) {
      llvm::SmallVector<llvm::StringRef> names;
      value.getContext().getMDKindNames(names);
      kind_hashes_.clear();
      for (const llvm::StringRef name : names) kind_hashes_.push_back(HashBytes(name));
    }
    digest.Add(kind_hashes_[kind], Reference(node));
  }
}

void MetadataHasher::Finish(Digest& digest) {
  for (uint32_t number = 1; number <= nodes_.size(); ++number) {
    const auto* node = nodes_.Get<llvm::MDNode>(number);
    AddFields(*node, digest);
    for (const llvm::MDOperand& operand : node->operands()) digest.Add(Reference(operand.get()));
  }
}

uint64_t MetadataHasher::HashLeaf(const llvm::Metadata* metadata) {
  if (metadata == nullptr) return 0;
  if (const auto* text = dyn_cast<llvm::MDString>(metadata)) return HashBytes(text->getString());
  if (const auto* constant = dyn_cast<llvm::ConstantAsMetadata>(metadata)) {
    return constants_.Hash(*constant->getValue());
  }
  if (const auto* local = dyn_cast<llvm::LocalAsMetadata>(metadata)) {
    return uint64_t{locals_.Find(local->getValue())} << 32;
  }
  Digest digest;
  if (const auto* list = dyn_cast<llvm::DIArgList>(metadata)) {
    for (const llvm::ValueAsMetadata* argument : list->getArgs()) digest.Add(HashLeaf(argument));
  }
  return digest.Finish();
}

// Returns the hash of a node that can never change, such as a TBAA tag, or zero for any other node.
uint64_t MetadataHasher::HashTree(const llvm::MDNode& node, int depth) {
  if (depth == 0 || !node.isUniqued() || !isa<llvm::MDTuple, llvm::DIExpression>(node)) return 0;
  // The entry is zero while the node is being hashed, which also ends a cycle.
  if (const auto [entry, added] = hashes_.try_emplace(&node, 0); !added) return entry->second;
  Digest digest;
  AddFields(node, digest);
  for (const llvm::MDOperand& operand : node.operands()) {
    const auto* value = dyn_cast_if_present<llvm::ValueAsMetadata>(operand.get());
    if (value != nullptr && !isa<llvm::ConstantData>(value->getValue())) return 0;
    const auto* child = dyn_cast_if_present<llvm::MDNode>(operand.get());
    const uint64_t hash = child != nullptr ? HashTree(*child, depth - 1) : HashLeaf(operand.get());
    if (child != nullptr && hash == 0) return 0;
    digest.Add(hash);
  }
  return hashes_[&node] = digest.Finish();
}

// Hashes a node and its children down to `depth`. Lists, such as a compile unit's globals, are left
// out.
uint64_t MetadataHasher::Summarise(const llvm::MDNode& node, int depth) {
  Digest digest;
  AddFields(node, digest);
  for (const llvm::MDOperand& operand : node.operands()) {
    const auto* child = dyn_cast_if_present<llvm::MDNode>(operand.get());
    if (child == nullptr) {
      digest.Add(HashLeaf(operand.get()));
    } else if (depth > 0 && isa<llvm::DINode, llvm::DILocation>(child)) {
      digest.Add(Summarise(*child, depth - 1));
    } else {
      digest.Add(0);
    }
  }
  return digest.Finish();
}

}  // namespace lockstep::engine::llvm_probe
