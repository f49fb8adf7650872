#include "compiler_core/binary/symbol_reader.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "compiler_core/binary/object_reader.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"
#include "llvm/Demangle/Demangle.h"
#include "re2/re2.h"

namespace lockstep::engine::binary {
namespace {

// Rust's older scheme looks like that of C++, with a hash as the last part and escapes for signs.
std::string ShownName(const std::string& symbol) {
  static const LazyRE2 kOlderRust = {R"((_ZN.+)17h[[:xdigit:]]{16}E(?:\..*)?)"};
  if (symbol.starts_with("_R")) return llvm::demangle(symbol);
  std::string path;
  if (!RE2::FullMatch(symbol, *kOlderRust, &path)) return FunctionName(symbol);
  return absl::StrReplaceAll(llvm::demangle(path + "E"), {{"_$LT$", "<"},
                                                          {"$LT$", "<"},
                                                          {"$GT$", ">"},
                                                          {"$RF$", "&"},
                                                          {"$LP$", "("},
                                                          {"$RP$", ")"},
                                                          {"$C$", ","},
                                                          {"..", "::"},
                                                          {"$u20$", " "},
                                                          {"$u5b$", "["},
                                                          {"$u5d$", "]"},
                                                          {"_$u7b$", "{"},
                                                          {"$u7b$", "{"},
                                                          {"$u7d$", "}"}});
}

}  // namespace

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
      text += std::to_string(offset) + "\t" + (has_name ? ShownName(place.FunctionName) : "") +
              "\t" + std::to_string(place.Line) + "\t" + (place.Line != 0 ? place.FileName : "") +
              "\n";
    }
  }
  return text;
}

}  // namespace lockstep::engine::binary
