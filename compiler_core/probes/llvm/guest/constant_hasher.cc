#include "compiler_core/probes/llvm/guest/constant_hasher.h"

#include <iterator>

#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/DerivedTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

namespace lockstep::engine::llvm_probe {
namespace {

using llvm::dyn_cast;
using llvm::isa;

// Returns the cached hash for `key`, or computes it. `compute` may itself add to `cache`, so no
// iterator is held across the call.
template <typename Cache, typename Key, typename Compute>
uint64_t Cached(Cache& cache, Key key, Compute compute) {
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  const uint64_t hash = compute();
  cache[key] = hash;
  return hash;
}

}  // namespace

void AddInteger(const llvm::APInt& value, Digest& digest) {
  digest.Add(value.getBitWidth());
  for (unsigned word = 0; word < value.getNumWords(); ++word) digest.Add(value.getRawData()[word]);
}

uint64_t ConstantHasher::HashCached(const llvm::Type* type) {
  return Cached(lasting_, type, [&] { return Compute(type); });
}

uint64_t ConstantHasher::Compute(const llvm::Type* type) {
  Digest digest;
  digest.Add(type->getTypeID());
  if (const auto* structure = dyn_cast<llvm::StructType>(type)) {
    digest.Add(structure->isPacked(), structure->isOpaque(), structure->isLiteral());
    if (structure->hasName()) digest.AddText(structure->getName());
  } else if (const auto* array = dyn_cast<llvm::ArrayType>(type)) {
    digest.Add(array->getNumElements());
  } else if (const auto* vector = dyn_cast<llvm::VectorType>(type)) {
    digest.Add(vector->getElementCount().getKnownMinValue());
  } else if (const auto* function = dyn_cast<llvm::FunctionType>(type)) {
    digest.Add(function->isVarArg());
  } else if (const auto* target = dyn_cast<llvm::TargetExtType>(type)) {
    digest.AddText(target->getName());
    for (const unsigned parameter : target->int_params()) digest.Add(parameter);
  }
  for (const llvm::Type* part : type->subtypes()) digest.Add(Hash(part));
  return digest.Finish();
}

uint64_t ConstantHasher::Hash(llvm::AttributeList attributes) {
  if (attributes.isEmpty()) return 0;
  return Cached(lasting_, attributes.getRawPointer(), [&] {
    Digest digest;
    for (const llvm::AttributeSet set : attributes) digest.Add(Hash(set));
    return digest.Finish();
  });
}

uint64_t ConstantHasher::Hash(llvm::AttributeSet attributes) {
  Digest digest;
  for (const llvm::Attribute attribute : attributes) {
    digest.Add(Cached(lasting_, attribute.getRawPointer(), [&] {
      // Avoid the attribute's text here, since LLVM prints a type without a name as its address.
      return attribute.isTypeAttribute() && attribute.getValueAsType() != nullptr
                 ? HashWords(attribute.getKindAsEnum(), Hash(attribute.getValueAsType()))
                 : HashBytes(attribute.getAsString());
    }));
  }
  return digest.Finish();
}

uint64_t ConstantHasher::Hash(const llvm::Constant& constant) {
  if (isa<llvm::ConstantInt, llvm::ConstantFP, llvm::ConstantPointerNull>(constant)) {
    return Cached(lasting_, &constant, [&] { return Compute(constant); });
  }
  if (const uint32_t number = constants_.Find(&constant)) return constant_hashes_[number - 1];
  const uint64_t hash = Compute(constant);
  constants_.Add(&constant);
  constant_hashes_.push_back(hash);
  return hash;
}

uint64_t ConstantHasher::Compute(const llvm::Constant& constant) {
  Digest digest;
  digest.Add(constant.getValueID(), Hash(constant.getType()));
  if (const auto* global = dyn_cast<llvm::GlobalValue>(&constant)) {
    digest.Add(global->hasName() ? HashBytes(global->getName()) : HashBytes(NameOf(*global)));
    return digest.Finish();
  }
  if (const auto* integer = dyn_cast<llvm::ConstantInt>(&constant)) {
    AddInteger(integer->getValue(), digest);
  } else if (const auto* real = dyn_cast<llvm::ConstantFP>(&constant)) {
    AddInteger(real->getValueAPF().bitcastToAPInt(), digest);
  } else if (const auto* data = dyn_cast<llvm::ConstantDataSequential>(&constant)) {
    digest.AddText(data->getRawDataValues());
  } else if (const auto* address = dyn_cast<llvm::BlockAddress>(&constant)) {
    const llvm::BasicBlock* block = address->getBasicBlock();
    if (const llvm::Function* function = block->getParent()) {
      digest.Add(Hash(*function), std::distance(function->begin(), block->getIterator()));
    }
    return digest.Finish();
  } else if (const auto* expression = dyn_cast<llvm::ConstantExpr>(&constant)) {
    digest.Add(expression->getOpcode(), expression->getRawSubclassOptionalData());
    if (const auto* offset = dyn_cast<llvm::GEPOperator>(expression)) {
      digest.Add(Hash(offset->getSourceElementType()));
      if (const auto range = offset->getInRange()) {
        AddInteger(range->getLower(), digest);
        AddInteger(range->getUpper(), digest);
      }
    } else if (expression->getOpcode() == llvm::Instruction::ShuffleVector) {
      for (const int lane : expression->getShuffleMask()) digest.Add(lane);
    }
  }
  for (const llvm::Value* operand : constant.operand_values()) {
    digest.Add(Hash(*llvm::cast<llvm::Constant>(operand)));
  }
  return digest.Finish();
}

uint64_t ConstantHasher::Hash(const llvm::InlineAsm& assembly) {
  return HashWords(HashBytes(assembly.getAsmString()), HashBytes(assembly.getConstraintString()),
                   assembly.hasSideEffects(), assembly.isAlignStack(), assembly.getDialect(),
                   assembly.canThrow());
}

std::string ConstantHasher::NameOf(const llvm::GlobalValue& global) {
  if (global.hasName()) return global.getName().str();
  if (!unnamed_.contains(&global) && global.getParent() != nullptr) {
    unnamed_.clear();
    for (const llvm::GlobalValue& other : global.getParent()->global_values()) {
      if (!other.hasName()) unnamed_.try_emplace(&other, unnamed_.size());
    }
  }
  return "@" + std::to_string(unnamed_.lookup(&global));
}

void ConstantHasher::ForgetAll() {
  lasting_.clear();
  ForgetConstants();
  unnamed_.clear();
}

}  // namespace lockstep::engine::llvm_probe
