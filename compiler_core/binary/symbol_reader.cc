#include "compiler_core/binary/symbol_reader.h"

#include <algorithm>

#include "compiler_core/binary/object_reader.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"

namespace lockstep::engine::binary {

std::string ListPlaces(const std::string& module, std::span<const uint64_t> offsets) {
  llvm::symbolize::LLVMSymbolizer::Options options;
  options.Demangle = false;
  llvm::symbolize::LLVMSymbolizer symbolizer(options);
  std::string text;
  for (const uint64_t& offset : offsets) {
    if (&*std::ranges::find(offsets, offset) != &offset) continue;
    llvm::Expected<llvm::DIInliningInfo> places = symbolizer.symbolizeInlinedCode(
        module, {offset, llvm::object::SectionedAddress::UndefSection});
    if (!places) {
      llvm::consumeError(places.takeError());
      break;
    }
    for (uint32_t i = 0; i < places->getNumberOfFrames(); ++i) {
      const llvm::DILineInfo& place = places->getFrame(i);
      const bool has_name = place.FunctionName != llvm::DILineInfo::BadString;
      text += std::to_string(offset) + "\t" + (has_name ? FunctionName(place.FunctionName) : "") +
              "\t" + std::to_string(place.Line) + "\t" + (place.Line != 0 ? place.FileName : "") +
              "\n";
    }
  }
  return text;
}

}  // namespace lockstep::engine::binary
