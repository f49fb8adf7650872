// liblockstep_rtc.so traces NVRTC and hipRTC, the compilers that programs call as libraries.
//
// The preloaded library loads it when a process first asks for one of their functions: see
// interception.cc. The wrapper of CreateProgram remembers the source. The wrapper of CompileProgram
// records each compile as a unit, with the source as its first stage and the generated code as its
// outputs. In a full trace it also has hipRTC dump its LLVM passes.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/rtc/dump_capture.h"
#include "compiler_core/trace/directives.h"
#include "compiler_core/trace/raw_file.h"
#include "compiler_core/trace/stage_writer.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

using Strings = const char* const*;
using CreateFunction = int(void**, const char*, const char*, int, Strings, Strings);
using CompileFunction = int(void*, int, Strings);

// A process may hold several versions of either compiler.
constexpr size_t kMostLibraries = 8;

struct Library {
  template <typename Function>
  Function* Find(const std::string& name) const {
    return reinterpret_cast<Function*>(dlsym(handle, (prefix + name).c_str()));
  }

  void* handle = nullptr;
  // "nvrtc" or "hiprtc".
  std::string prefix;
  CreateFunction* create = nullptr;
  CompileFunction* compile = nullptr;
};

struct Source {
  std::string name;
  std::string text;
};

struct State {
  std::mutex mutex;
  std::array<Library, kMostLibraries> libraries;
  // The sources of the programs that have been created but not compiled yet, by handle.
  std::map<void*, Source> sources;
};

// Never destroyed, since a program may compile while it exits.
State& Shared() {
  static State* const kState = new State;
  return *kState;
}

std::string InRun(const char* name) {
  const char* folder = getenv(wire::kRunVariable);
  return std::string(folder != nullptr ? folder : "") + "/" + name;
}

const Directives& RunDirectives() {
  const UnseededHeap unseeded;
  static const auto* const kDirectives = new Directives(ReadDirectives(InRun("")));
  return *kDirectives;
}

// Names a program after its first kernel, since its file name is often a temporary one.
std::string NameOf(const Source& source) {
  const std::string_view text = source.text;
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  for (size_t open = text.find('(', text.find("__global__")); open != std::string_view::npos;
       open = text.find('(', open + 1)) {
    size_t start = open;
    while (start > 0 && in_name(text[start - 1])) --start;
    const std::string_view word = text.substr(start, open - start);
    if (!word.empty() && !word.starts_with("__")) return std::string(word);
  }
  return source.name.empty() ? "program" : source.name.substr(source.name.rfind('/') + 1);
}

void Record(StageWriter& writer, const std::string& stage, std::string_view content) {
  const uint64_t digest = llvm_probe::HashBytes(content) | 1;
  writer.Stage(stage, "", {digest, digest}, 0);
  if (writer.Captures("") && content.find('\0') == std::string_view::npos) writer.Text(content);
}

void RecordCode(const Library& library, void* program, StageWriter& writer) {
  for (const auto& [kind, label] : {std::pair("LTOIR", "LTO IR"),
                                    {"Bitcode", "bitcode"},
                                    {"PTX", "PTX"},
                                    {"CUBIN", "cubin"},
                                    {"Code", "code object"}}) {
    const std::string getter = std::string("Get") + kind;
    const auto get_size = library.Find<int(void*, size_t*)>(getter + "Size");
    const auto get = library.Find<int(void*, char*)>(getter);
    size_t size = 0;
    // The size of an empty text is 1, for its NUL.
    if (get_size == nullptr || get == nullptr || get_size(program, &size) != 0 || size <= 1)
      continue;
    std::string code(size, '\0');
    if (get(program, code.data()) != 0) continue;
    if (getter == "GetPTX") code.pop_back();
    writer.Output(label, code);
    Record(writer, library.prefix + " to " + label, code);
  }
  dlerror();  // Clear the error of a failed lookup, so that the program does not find it.
}

int Create(const Library& library, void** program, const char* text, const char* name, int count,
           Strings headers, Strings header_names) {
  const int result = library.create(program, text, name, count, headers, header_names);
  if (result != 0) return result;
  const UnseededHeap unseeded;
  const std::scoped_lock lock(Shared().mutex);
  Shared().sources[*program] = {name != nullptr ? name : "", text != nullptr ? text : ""};
  return result;
}

// Starts the unit's trace. Returns the options to add, if a remedy for this compiler is being
// tried.
std::vector<std::string> Begin(const Library& library, void* program,
                               std::span<const char* const> options, StageWriter& writer) {
  std::unique_lock lock(Shared().mutex);
  const Source source = std::move(Shared().sources[program]);
  Shared().sources.erase(program);
  lock.unlock();
  std::string words;
  for (const std::string_view option : options) {
    if (option.find('/') == std::string_view::npos) (words += words.empty() ? "" : " ") += option;
  }
  writer.Unit(NameOf(source), llvm_probe::HashBytes(words), words.substr(0, 200), library.prefix);
  Record(writer, "source given to " + library.prefix, source.text);
  writer.Running(library.prefix);
  std::vector<std::string> added;
  for (const auto& [program, arguments] : RunDirectives().additions) {
    if (program == library.prefix) added.insert(added.end(), arguments.begin(), arguments.end());
  }
  return added;
}

// Whether to have the compiler dump its passes. NVRTC cannot. Dumps that the user asked for could
// not be told from these, and -fembed-bitcode would put the added options into the output.
bool TracesPasses(const Library& library, std::span<const char* const> options) {
  return library.prefix == "hiprtc" && RunDirectives().full_trace &&
         std::ranges::none_of(options, [](std::string_view option) {
           return option.find("-print-") != std::string_view::npos ||
                  option.find("debug-pass") != std::string_view::npos ||
                  option.starts_with("-fembed-bitcode");
         });
}

int Compile(const Library& library, void* program, int count, Strings options) {
  if (count < 0 || (count > 0 && options == nullptr))
    return library.compile(program, count, options);
  std::optional<UnseededHeap> unseeded(std::in_place);
  StageWriter writer;
  std::vector<const char*> all(options, options + count);
  const std::vector<std::string> added = Begin(library, program, all, writer);
  for (const std::string& option : added) all.push_back(option.c_str());
  std::optional<DumpCapture> dumps;
  if (TracesPasses(library, all) && dumps.emplace().active()) {
    all.insert(all.end(), {"-Xclang", "-fdebug-pass-manager"});
    // With a filter that no pass matches, -print-changed prints the IR at the start and no more.
    for (const char* option :
         {"-print-after-all", "-debug-pass=Executions", "-print-changed", "-filter-passes=none"})
      all.insert(all.end(), {"-mllvm", option});
  }
  unseeded.reset();
  const int result = library.compile(program, static_cast<int>(all.size()), all.data());
  unseeded.emplace();
  if (dumps) {
    dumps->Finish(writer);
    writer.Running(library.prefix);
  }
  if (result != 0) return result;
  RecordCode(library, program, writer);
  writer.Running("");
  return result;
}

// A plain function pointer cannot carry its Library, so each slot has its own pair of wrappers.
// Returns one of them.
template <size_t... kSlots>
void* Wrapper(size_t slot, bool creates, std::index_sequence<kSlots...> /*slots*/) {
  constexpr std::array<CreateFunction*, kMostLibraries> kCreators = {
      [](auto... arguments) { return Create(Shared().libraries[kSlots], arguments...); }...};
  constexpr std::array<CompileFunction*, kMostLibraries> kCompilers = {
      [](auto... arguments) { return Compile(Shared().libraries[kSlots], arguments...); }...};
  return creates ? reinterpret_cast<void*>(kCreators[slot])
                 : reinterpret_cast<void*>(kCompilers[slot]);
}

}  // namespace

// Returns the wrapper to call in place of `real`, which is a compiler's CreateProgram or
// CompileProgram. `name` is the full name of that function.
extern "C" [[gnu::visibility("default")]] void* LockstepWrapRtc(const char* name, void* real) {
  const UnseededHeap unseeded;
  Dl_info place{};
  void* handle =
      dladdr(real, &place) != 0 ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  const std::scoped_lock lock(Shared().mutex);
  auto& libraries = Shared().libraries;
  auto* library = std::ranges::find_if(libraries, [&](const Library& each) {
    return each.handle == handle || each.handle == nullptr;
  });
  if (handle == nullptr || library == libraries.end()) return real;
  const std::string_view function = name;
  if (library->handle == nullptr) {
    library->handle = handle;
    library->prefix = function.substr(0, function.find('C'));
    SendReport(InRun(""), {"tool", {{"name", library->prefix}, {"about", place.dli_fname}}});
  }
  const bool creates = function.ends_with("CreateProgram");
  if (creates) {
    library->create = reinterpret_cast<CreateFunction*>(real);
  } else {
    library->compile = reinterpret_cast<CompileFunction*>(real);
  }
  return Wrapper(library - libraries.begin(), creates, std::make_index_sequence<kMostLibraries>());
}

}  // namespace lockstep::engine
