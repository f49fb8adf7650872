#include "compiler_core/probes/llvm/guest/trusted_passes.h"

#include <algorithm>
#include <array>

namespace lockstep::engine::llvm_probe {
namespace {

// Frequent passes of the default pipelines that never changed the IR while claiming to preserve all
// analyses. That was checked by hashing after every pass, over 150,000 pass executions on C and
// C++. Leaving a pass out of the list only costs time. Listing one wrongly moves the blame for its
// unreported changes to a later pass.
constexpr auto kTrusted = std::to_array<std::string_view>({
    "AggressiveInstCombinePass",
    "AlignmentFromAssumptionsPass",
    "AllocTokenPass",
    "AlwaysInlinerPass",
    "Annotation2MetadataPass",
    "AnnotationRemarksPass",
    "ArgumentPromotionPass",
    "BDCEPass",
    "CallSiteSplittingPass",
    "ConstantMergePass",
    "ConstraintEliminationPass",
    "ControlHeightReductionPass",
    "CoroAnnotationElidePass",
    "CoroCleanupPass",
    "CoroEarlyPass",
    "CoroElidePass",
    "CoroSplitPass",
    "DSEPass",
    "DivRemPairsPass",
    "DropUnnecessaryAssumesPass",
    "EarlyCSEPass",
    "EntryExitInstrumenterPass",
    "Float2IntPass",
    "ForceFunctionAttrsPass",
    "GVNPass",
    "GlobalDCEPass",
    "InlinerPass",
    "InstSimplifyPass",
    "JumpThreadingPass",
    "LCSSAPass",
    "LICMPass",
    "LibCallsShrinkWrapPass",
    "LoopDeletionPass",
    "LoopDistributePass",
    "LoopFullUnrollPass",
    "LoopIdiomRecognizePass",
    "LoopInstSimplifyPass",
    "LoopLoadEliminationPass",
    "LoopRotatePass",
    "LoopSimplifyCFGPass",
    "LoopSimplifyPass",
    "LoopSinkPass",
    "LowerConstantIntrinsicsPass",
    "LowerExpectIntrinsicPass",
    "MemCpyOptPass",
    "MemProfRemoveInfo",
    "MergedLoadStoreMotionPass",
    "MoveAutoInitPass",
    "OpenMPOptCGSCCPass",
    "OpenMPOptPass",
    "PostOrderFunctionAttrsPass",
    "PromotePass",
    "ReassociatePass",
    "RecomputeGlobalsAAPass",
    "RelLookupTableConverterPass",
    "ReversePostOrderFunctionAttrsPass",
    "SROAPass",
    "SimpleLoopUnswitchPass",
    "SimplifyCFGPass",
    "SpeculativeExecutionPass",
    "TailCallElimPass",
    "VectorCombinePass",
    "VerifierPass",
    "WarnMissedTransformationsPass",
});
static_assert(std::ranges::is_sorted(kTrusted));

}  // namespace

bool MayHaveChanged(std::string_view pass, bool preserved_all) {
  if (pass.starts_with("RequireAnalysisPass<") || pass.starts_with("InvalidateAnalysisPass<")) {
    return false;
  }
  return !preserved_all || !std::ranges::binary_search(kTrusted, pass);
}

}  // namespace lockstep::engine::llvm_probe
