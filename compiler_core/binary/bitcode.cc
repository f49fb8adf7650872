#include <string>
#include <utility>

#include "compiler_core/binary/formats.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"

namespace lockstep::engine::binary {
namespace {

std::string Print(const llvm::Module& module, bool use_list_order) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, nullptr, use_list_order);
  return text;
}

}  // namespace

std::optional<Parts> SplitBitcode(std::string_view bytes) {
  const auto* begin = reinterpret_cast<const unsigned char*>(bytes.data());
  if (bytes.size() < 4 || !llvm::isBitcode(begin, begin + bytes.size())) return std::nullopt;
  llvm::LLVMContext context;
  const llvm::MemoryBufferRef buffer(bytes, "bitcode");
  const auto module = llvm::expectedToOptional(llvm::parseBitcodeFile(buffer, context));
  if (!module) return std::nullopt;

  Parts parts = {
      DecodedFile("IR", Print(**module, /*use_list_order=*/false)),
      DecodedFile("only use-list order", Print(**module, /*use_list_order=*/true)),
      ListedPart("bitcode", "",
                 {{"producer",
                   llvm::expectedToOptional(llvm::getBitcodeProducerString(buffer)).value_or("")}}),
  };
  parts[1].rank_of_bytes = Rank::kRedundant;
  return parts;
}

}  // namespace lockstep::engine::binary
