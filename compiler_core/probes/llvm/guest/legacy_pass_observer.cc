// Observes the legacy pass manager, which runs code generation and has no callbacks.
//
// Once the manager has scheduled its passes, this code edits its internal lists, and inserts a
// watcher pass into each gap between two passes. A watcher needs no analysis and changes nothing.
// When it runs, it tells the recorder which pass has ended and which comes next. Adding the
// watchers in the usual way would alter the schedule, and they would show in the user's own dumps.

#include <string>
#include <utility>

#include "compiler_core/probes/llvm/guest/pass_observer.h"
#include "compiler_core/probes/llvm/guest/stage_names.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopPass.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/PassInfo.h"

namespace lockstep::engine::llvm_probe {
namespace {

// The place between two passes.
struct Gap {
  void Cross(const llvm::Function* function) const {
    const UnseededHeap unseeded;
    if (!ended.empty() && function != nullptr) {
      recorder->FunctionPassEnded({.name = ended, .depth = depth}, function);
    } else if (!ended.empty()) {
      recorder->ModulePassEnded({.name = ended, .depth = depth});
    }
    recorder->Running(next);
  }

  Recorder* recorder;
  // The stage that ends here, if any, and what runs next.
  std::string ended;
  std::string next;
  int depth;
};

constexpr std::string_view kOwnName = "Lockstep";
char watcher_id = 0;

template <typename Base>
class Watcher : public Base {
 public:
  explicit Watcher(Gap gap) : Base(watcher_id), gap_(std::move(gap)) {}
  llvm::StringRef getPassName() const override { return kOwnName; }
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

 protected:
  bool Cross(const llvm::Function* function) const {
    gap_.Cross(function);
    return false;
  }

 private:
  Gap gap_;
};

struct ModuleWatcher : Watcher<llvm::ModulePass> {
  using Watcher::Watcher;
  bool runOnModule(llvm::Module& /*module*/) override { return Cross(nullptr); }
};

struct FunctionWatcher : Watcher<llvm::FunctionPass> {
  using Watcher::Watcher;
  bool runOnFunction(llvm::Function& function) override { return Cross(&function); }
};

struct LoopWatcher : Watcher<llvm::LoopPass> {
  using Watcher::Watcher;
  bool runOnLoop(llvm::Loop* loop, llvm::LPPassManager& /*manager*/) override {
    return Cross(loop->getHeader()->getParent());
  }
};

// Null for the kinds of manager whose passes are not watched one by one.
llvm::Pass* NewWatcher(const llvm::PMDataManager& manager, Gap gap) {
  switch (manager.getPassManagerType()) {
    case llvm::PMT_ModulePassManager:
      return new ModuleWatcher(std::move(gap));
    case llvm::PMT_FunctionPassManager:
      return new FunctionWatcher(std::move(gap));
    case llvm::PMT_LoopPassManager:
      return new LoopWatcher(std::move(gap));
    default:
      return nullptr;
  }
}

// Reaches a manager's protected list of passes, which it owns.
struct Schedule : llvm::PMDataManager {
  static auto& Of(llvm::PMDataManager& manager) { return manager.*&Schedule::PassVector; }
};

// Inserts the watchers into a pass manager and into the managers nested in it.
class Weaver {
 public:
  explicit Weaver(Recorder& recorder) : recorder_(recorder) {}

  void Weave(llvm::PMDataManager& manager, int depth) {
    const llvm::SmallVector<llvm::Pass*, 16> passes = std::exchange(Schedule::Of(manager), {});
    std::string ended;
    const auto add_watcher = [&](const std::string& next) {
      const Gap gap = {&recorder_, std::exchange(ended, ""), next, depth};
      if (llvm::Pass* watcher = NewWatcher(manager, gap)) Schedule::Of(manager).push_back(watcher);
    };
    for (size_t index = 0; index < passes.size(); ++index) {
      llvm::Pass* pass = passes[index];
      std::string name(Name(*pass));
      if (Emits(*pass, llvm::ArrayRef(passes).drop_front(index + 1))) {
        name = emitter_ = EmitterName(name);
      }
      add_watcher(name);
      Schedule::Of(manager).push_back(pass);

      llvm::PMDataManager* inner = pass->getAsPMDataManager();
      if (inner != nullptr && inner->getPassManagerType() == llvm::PMT_RegionPassManager) {
        // A function has many regions, so all passes on them are recorded as one stage.
        ended = Name(*Schedule::Of(*inner).front());
      } else if (inner != nullptr) {
        Weave(*inner, depth + 1);
        if (depth == 0 && emitter_.empty() && !recorder_.thorough()) ended = kEndOfFunctionPasses;
      } else if (emitter_.empty() && IsStage(*pass, manager)) {
        ended = name;
      }
    }
    // After the last pass, the emitter writes the globals and finishes the file.
    add_watcher(depth == 0 ? emitter_ : "");
  }

  const std::string& emitter() const { return emitter_; }

 private:
  static std::string_view Name(const llvm::Pass& pass) { return pass.getPassName(); }

  static bool IsPrinter(const llvm::Pass* pass) { return IsLegacyPrinter(Name(*pass)); }

  // Whether `pass` writes the output, judging by the passes that follow it.
  static bool Emits(const llvm::Pass& pass, llvm::ArrayRef<llvm::Pass*> later) {
    const auto* const next = llvm::find_if_not(later, IsPrinter);
    if (next == later.end()) return false;
    if (Name(**next) == kAfterMachineEmitter) return !IsPrinter(&pass);
    return Name(**next) == kOwnName &&
           (Name(pass) == "Bitcode Writer" || Name(pass) == "Print Module IR");
  }

  static bool IsStage(const llvm::Pass& pass, llvm::PMDataManager& manager) {
    if (IsPrinter(&pass) || Name(pass) == kOwnName) return false;
    const llvm::PassInfo* info =
        manager.getTopLevelManager()->findAnalysisPassInfo(pass.getPassID());
    return info == nullptr || !info->isAnalysis();
  }

  Recorder& recorder_;
  std::string emitter_;
};

// A pass that does nothing. It is added last, and its resolver then leads to the manager that holds
// the pipeline.
struct Anchor : llvm::ModulePass {
  Anchor() : ModulePass(watcher_id) {}
  llvm::StringRef getPassName() const override { return kOwnName; }
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }
  bool runOnModule(llvm::Module& /*module*/) override { return false; }
};

}  // namespace

void ObserveLegacyPasses(llvm::legacy::PassManager& manager, Recorder& recorder) {
  auto* anchor = new Anchor();
  manager.add(anchor);
  const auto* code = anchor->getAnalysisIfAvailable<llvm::MachineModuleInfoWrapperPass>();
  recorder.set_machine_code(code != nullptr ? &code->getMMI() : nullptr);

  Weaver weaver(recorder);
  weaver.Weave(anchor->getResolver()->getPMDataManager(), 0);
  if (!weaver.emitter().empty()) recorder.Emitter(weaver.emitter());
  // The emitter begins the file before any pass runs.
  recorder.Running(weaver.emitter());
}

}  // namespace lockstep::engine::llvm_probe
