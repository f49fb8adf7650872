// The plugin is preloaded, and gets in by standing in for three functions that opt, llc and clang
// call in libLLVM. A plugin option would not do: clang's arguments reach its output, through
// -grecord-command-line and through the id of a CUDA or HIP unit.

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "compiler_core/probes/llvm/guest/pass_observer.h"
#include "compiler_core/probes/llvm/guest/recorder.h"
#include "compiler_core/trace/stage_writer.h"
#include "llvm/Passes/PassBuilder.h"

#define CONTEXT_CONSTRUCTOR "_ZN4llvm11LLVMContextC1Ev"
#define REGISTER_MODULE_ANALYSES \
  "_ZN4llvm11PassBuilder22registerModuleAnalysesERNS_15AnalysisManagerINS_6ModuleEJEEE"
#define RUN_LEGACY_PASSES "_ZN4llvm6legacy11PassManager3runERNS_6ModuleE"

namespace lockstep::engine::llvm_probe {

[[gnu::visibility("default")]] void ConstructContext(llvm::LLVMContext* context) asm(
    CONTEXT_CONSTRUCTOR);
[[gnu::visibility("default")]] void RegisterModuleAnalyses(
    llvm::PassBuilder* builder,
    llvm::ModuleAnalysisManager& analyses) asm(REGISTER_MODULE_ANALYSES);
[[gnu::visibility("default")]] bool RunLegacyPasses(llvm::legacy::PassManager* manager,
                                                    llvm::Module& module) asm(RUN_LEGACY_PASSES);

namespace {

// Never destroyed: the compiler may end at any point, and the trace is always whole.
Recorder& TheRecorder() {
  static auto* const recorder = new Recorder();
  return *recorder;
}

template <typename Function>
Function* Original(Function& /*replacement*/, const char* symbol) {
  const UnseededHeap unseeded;
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

// The compiler's children, such as the linker, could not load the plugin. The tap put it last.
[[gnu::constructor]] void LeavePreloadList() {
  char* list = getenv("LD_PRELOAD");
  if (list == nullptr || !std::string_view(list).ends_with("/liblockstep_llvm22.so")) return;
  if (char* separator = strrchr(list, ':')) {
    *separator = '\0';
  } else {
    unsetenv("LD_PRELOAD");
  }
}

}  // namespace

// A process that makes a context compiles; one that only preprocesses or drives others makes none.
void ConstructContext(llvm::LLVMContext* context) {
  Original(ConstructContext, CONTEXT_CONSTRUCTOR)(context);
  const UnseededHeap unseeded;
  TheRecorder();
}

void RegisterModuleAnalyses(llvm::PassBuilder* builder, llvm::ModuleAnalysisManager& analyses) {
  Original(RegisterModuleAnalyses, REGISTER_MODULE_ANALYSES)(builder, analyses);
  const UnseededHeap unseeded;
  if (llvm::PassInstrumentationCallbacks* callbacks = builder->getPassInstrumentationCallbacks()) {
    ObservePasses(*callbacks, TheRecorder());
  }
}

bool RunLegacyPasses(llvm::legacy::PassManager* manager, llvm::Module& module) {
  bool observed = false;
  {
    const UnseededHeap unseeded;
    // -debug-pass would print the watchers.
    observed = TheRecorder().Follows(module) && !llvm::legacy::debugPassSpecified();
    if (observed) ObserveLegacyPasses(*manager, TheRecorder());
  }
  const bool changed = Original(RunLegacyPasses, RUN_LEGACY_PASSES)(manager, module);
  if (observed) {
    const UnseededHeap unseeded;
    TheRecorder().set_machine_code(nullptr);
    TheRecorder().Running("");
  }
  return changed;
}

}  // namespace lockstep::engine::llvm_probe
