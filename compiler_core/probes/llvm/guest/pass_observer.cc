#include "compiler_core/probes/llvm/guest/pass_observer.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "compiler_core/probes/llvm/guest/stage_names.h"
#include "compiler_core/probes/llvm/guest/trusted_passes.h"
#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Instructions.h"

// llvm::Any identifies a type by the address of this member, so the plugin must use libLLVM's
// instance and not make its own.
extern template struct llvm::Any::TypeId<const llvm::LazyCallGraph::SCC*>;

namespace lockstep::engine::llvm_probe {
namespace {

using Component = llvm::LazyCallGraph::SCC;

template <typename Unit>
const Unit* UnitAs(const llvm::Any& unit) {
  const Unit* const* pointer = llvm::any_cast<const Unit*>(&unit);
  return pointer != nullptr ? *pointer : nullptr;
}

// Follows the new pass manager's callbacks. Passes nest, so it keeps a stack with a frame for each
// pass in progress. Pass managers and adaptors only run other passes, and are not stages.
class PassObserver {
 public:
  explicit PassObserver(Recorder& recorder) : recorder_(recorder) {}

  void Before(std::string_view name, const llvm::Any& unit) {
    Frame& frame = frames_.emplace_back();
    const llvm::Module* module = UnitAs<llvm::Module>(unit);
    if (const auto* function = UnitAs<llvm::Function>(unit)) {
      frame.function = function;
    } else if (const auto* loop = UnitAs<llvm::Loop>(unit)) {
      frame.function = loop->getHeader()->getParent();
    } else if (const auto* component = UnitAs<Component>(unit)) {
      for (const llvm::LazyCallGraph::Node& node : *component) {
        module = node.getFunction().getParent();
        frame.members.emplace_back(node.getFunction().getName(), &node.getFunction());
      }
    }
    if (frame.function != nullptr) module = frame.function->getParent();
    if (module == nullptr || !recorder_.Follows(*module)) return;
    frame.module = module;

    if (const std::string_view emitter = IrEmitterName(name); !emitter.empty()) {
      recorder_.Emitter(emitter);
      recorder_.Running(emitter);
    } else if (!IsContainer(name)) {
      recorder_.Running(name);
    }
  }

  // Works from the frame that Before saved, since the pass may have deleted its loop or split its
  // call graph component.
  void After(std::string_view name, const llvm::PreservedAnalyses& preserved) {
    if (frames_.empty()) return;
    const Frame frame = std::move(frames_.back());
    frames_.pop_back();
    if (frame.module == nullptr) return;
    const Recorder::Pass pass = {.name = name,
                                 .depth = static_cast<int>(frames_.size()),
                                 .changed = MayHaveChanged(name, preserved.areAllPreserved())};
    if (IsContainer(name)) {
      if (frame.function == nullptr && frame.members.empty()) AfterModuleContainer(pass);
    } else if (frame.function != nullptr) {
      functions_changed_ |= pass.changed;
      recorder_.FunctionPassEnded(pass, frame.function);
    } else if (!frame.members.empty()) {
      functions_changed_ |= pass.changed;
      AfterComponentPass(pass, frame);
    } else if (IrEmitterName(name).empty()) {
      recorder_.ModulePassEnded(pass);
    }
    recorder_.Running("");
  }

 private:
  // A pass in progress. With no function and no members, it is a module pass.
  struct Frame {
    // Null if the pass is not part of the trace.
    const llvm::Module* module = nullptr;
    const llvm::Function* function = nullptr;
    // The functions of a call graph component. They may be gone when the pass ends.
    std::vector<std::pair<std::string, const void*>> members;
  };

  // Records a stage after a whole sequence of function or call graph passes. Function passes
  // reorder the use-lists of globals, which only a walk of the module sees, and the call graph's
  // adaptor deletes dead functions. Without this stage, the next module pass would be blamed for
  // both.
  void AfterModuleContainer(Recorder::Pass pass) {
    if (!pass.name.ends_with("PassAdaptor")) return;
    const bool functions = pass.name == "ModuleToFunctionPassAdaptor";
    if (functions && recorder_.thorough()) return;
    pass.name = functions ? kEndOfFunctionPasses : kEndOfCallGraphPasses;
    pass.changed = std::exchange(functions_changed_, false);
    recorder_.ModulePassEnded(pass);
  }

  void AfterComponentPass(const Recorder::Pass& pass, const Frame& frame) {
    llvm::SmallVector<const llvm::Function*> functions;
    for (const auto& [name, address] : frame.members) {
      const llvm::Function* function = frame.module->getFunction(name);
      if (function == nullptr) return recorder_.ModulePassEnded(pass);
      functions.push_back(function);
      if (function == address) continue;
      // The pass replaced the function to change its signature, so its callers changed too.
      for (const llvm::User* user : function->users()) {
        const auto* call = llvm::dyn_cast<llvm::Instruction>(user);
        if (call != nullptr && !llvm::is_contained(functions, call->getFunction())) {
          functions.push_back(call->getFunction());
        }
      }
    }
    recorder_.FunctionPassEnded(pass, functions);
  }

  Recorder& recorder_;
  std::vector<Frame> frames_;
  // Whether a pass may have changed a function since AfterModuleContainer last recorded a stage.
  bool functions_changed_ = false;
};

}  // namespace

void ObservePasses(llvm::PassInstrumentationCallbacks& callbacks, Recorder& recorder) {
  const auto observer = std::make_shared<PassObserver>(recorder);
  callbacks.registerBeforeNonSkippedPassCallback(
      [observer](llvm::StringRef name, const llvm::Any& unit) {
        const UnseededHeap unseeded;
        observer->Before(name, unit);
      });
  // Register in front of other callbacks, so that a pass is recorded before -verify-each can end
  // the process.
  callbacks.registerAfterPassCallback(
      [observer](llvm::StringRef name, const llvm::Any&, const llvm::PreservedAnalyses& preserved) {
        const UnseededHeap unseeded;
        observer->After(name, preserved);
      },
      /*ToFront=*/true);
  callbacks.registerAfterPassInvalidatedCallback(
      [observer](llvm::StringRef name, const llvm::PreservedAnalyses& preserved) {
        const UnseededHeap unseeded;
        observer->After(name, preserved);
      },
      /*ToFront=*/true);
}

}  // namespace lockstep::engine::llvm_probe
