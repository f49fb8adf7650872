#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/llvm/guest/numbering.h"
#include "llvm/ADT/APInt.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Attributes.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DerivedTypes.h"
#include "llvm/IR/GlobalValue.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Type.h"

namespace lockstep::engine::llvm_probe {

void AddInteger(const llvm::APInt& value, Digest& digest);

// Hashes the objects that functions share by their content: types, attributes, constants and
// references to globals. A global is hashed by its name and type. The hashes are cached by address,
// so the caches must be cleared whenever a pass may have made them stale.
class ConstantHasher {
 public:
  uint64_t Hash(const llvm::Type* type) {
    // Most instructions have one of these.
    if (type->isVoidTy()) return 0;
    if (type->isIntegerTy()) return type->getIntegerBitWidth() << 2;
    if (const auto* pointer = llvm::dyn_cast<llvm::PointerType>(type)) {
      return pointer->getAddressSpace() << 2 | 2;
    }
    return HashCached(type);
  }
  uint64_t Hash(llvm::AttributeList attributes);
  uint64_t Hash(llvm::AttributeSet attributes);
  uint64_t Hash(const llvm::Constant& constant);
  uint64_t Hash(const llvm::InlineAsm& assembly);

  // The name of a global, or "@N" for the Nth that has none.
  std::string NameOf(const llvm::GlobalValue& global);

  // Call this after any pass, which may have freed a constant or renamed a global.
  void ForgetConstants() {
    constants_.Clear();
    constant_hashes_.clear();
  }
  // Call this after a module pass, which may have renamed a type or removed a global.
  void ForgetAll();

 private:
  uint64_t HashCached(const llvm::Type* type);
  uint64_t Compute(const llvm::Type* type);
  uint64_t Compute(const llvm::Constant& constant);

  // The hashes of objects that the LLVMContext never frees: types, attributes and numbers.
  llvm::DenseMap<const void*, uint64_t> lasting_;
  Numbering constants_;
  std::vector<uint64_t> constant_hashes_;
  llvm::DenseMap<const llvm::GlobalValue*, unsigned> unnamed_;
};

}  // namespace lockstep::engine::llvm_probe
