#include "compiler_core/probes/llvm/guest/trusted_passes.h"

#include <algorithm>
#include <array>

namespace lockstep::llvm_probe {
namespace {

// Frequent passes of the default pipelines that kept their word when every pass was hashed, on
// 150,000 pass runs over C and C++. Leaving one out costs time only; a wrong one here moves the
// blame for its silent changes to a later pass.
constexpr auto kTrusted = std::to_array<std::string_view>({
    "AggressiveInstCombinePass",
    "AlignmentFromAssumptionsPass",
    "Annotation2MetadataPass",
    "AnnotationRemarksPass",
    "ArgumentPromotionPass",
    "BDCEPass",
    "CallSiteSplittingPass",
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
    "InlinerPass",
    "InstSimplifyPass",
    "InvalidateAnalysisPass",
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
    "RequireAnalysisPass",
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

bool IsTrusted(std::string_view pass) {
  return std::ranges::binary_search(kTrusted, pass.substr(0, pass.find('<')));
}

}  // namespace lockstep::llvm_probe
