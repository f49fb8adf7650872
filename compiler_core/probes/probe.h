#pragma once

// Applies the probes' manifests (catalog/manifest.h) to the nodes of a run's trace: which are
// compilers, what their stages are called, and which changes may cure a cause. The engine learns
// all that it knows of a particular compiler through these questions.
//
// A manifest's rule names a scope, such as the step or its whole unit, and conditions on a node in
// that scope. If a node meets them, the rule's text and arguments are filled in from that node.

#include <string>
#include <vector>

#include "catalog/manifest.h"
#include "compiler_core/model/change.h"
#include "compiler_core/model/dimension.h"
#include "compiler_core/trace/run_trace.h"

namespace lockstep::engine {

// A node of a trace, together with the root of its unit (judge/units.h). They may be the same node.
struct Step {
  const RunTrace& trace;
  int index;
  int unit_index;
  // Where its executable can be read, if the run built that itself.
  std::string executable;
};

// A change that may cure a cause. It is tried before it is recommended.
struct Remedy {
  // Such as "add -objtemp". "{tree}" stands for the tree.
  std::string text;
  Change change;
};

// The fast-math modes, in which a compiler trades exact results for speed. In kMathModes' order.
enum class Shortcut : uint8_t {
  kContraction,
  kFlushToZero,
  kDivision,
  kSquareRoot,
  kTranscendentals
};

// The probe that claims the node as one of its compilers, or null. An in-process compile that no
// probe claims gets an empty manifest, since it is a compilation all the same.
const Manifest* CompilerProbe(const RunTrace& trace, int node);

// The name of the stage that a step of a compiler belongs to.
std::string CompilerStageName(const Step& step);

// What the probes would try against a cause in this step, the likeliest first.
std::vector<Remedy> RemediesOf(const Step& step, Dimension cause);

// The settings that may keep the step's autotuner from following its timings, the likeliest first.
std::vector<Remedy> RemediesOfAutotuning(const Step& step);

// Advice for a cause that no remedy cures. Its text is empty if no probe has any for this step.
Remedy AdviceOf(const Step& step, Dimension cause);

// Changes that turn off one fast-math mode in the step's compiler, the likeliest first.
std::vector<Remedy> ExactMathChanges(const Step& step, Shortcut shortcut);

// Changes that make the step's compiler add one of kInspections to its GPU code.
std::vector<Remedy> InspectionChanges(const Step& step, std::string_view shows);

// Whether the step's passes are traced only on request (Directives::deep_trace), as GCC's are.
bool HasDeepTrace(const Step& step);

// Whether the step runs code whose source lines can be blamed (explain/site/sites.h).
bool HasSites(const Step& step);

bool HasArgument(const Process& process, std::string_view argument);

// What follows -o. Empty if there is none.
std::string_view OutputArgument(const Process& process);

// The source file among the arguments, as written there. Empty if there is none.
std::string_view SourceArgument(const Process& process);

}  // namespace lockstep::engine
