#pragma once

#include <string>
#include <vector>

#include "compiler_core/run/runner.h"

namespace lockstep {

// What the probes need of every run.
struct ProbeNeeds {
  // Given to the probes: the target of the runs, if they have one.
  std::string target;
  // Prefixes of the names of the programs and libraries that go through the tap, or "*ENDING".
  std::vector<std::string> tapped_programs;
  std::vector<std::string> tapped_libraries;
  // Further programs, in a deep trace.
  std::vector<std::string> deeply_tapped_programs;
  Variables variables;
  // The user's own values come before both. The second is for runs that vary the heap.
  Variables defaults;
  Variables variables_for_heap;
  // A search path, and the folder of the runtime that has to come first on it.
  std::pair<std::string, std::string> search_path;
};

// A process, and the compilation that it is part of. They may be the same.
struct Step {
  const Process& process() const { return trace.processes[index]; }
  const Process& unit() const { return trace.processes[unit_index]; }

  const RunTrace& trace;
  int index;
  int unit_index;
};

// A change that may cure a cause. It is tried before it is recommended.
struct Remedy {
  // Such as "add -objtemp". "{tree}" stands for the tree.
  std::string text;
  Amendment amendment;
};

// A way in which a compiler may trade exact results for speed.
enum class Shortcut : uint8_t {
  kContraction,
  kFlushToZero,
  kDivision,
  kSquareRoot,
  kTranscendentals
};

// All that Lockstep knows of one family of compilers.
class Probe {
 public:
  virtual ~Probe() = default;

  virtual void AddNeeds(ProbeNeeds& /*needs*/) const {}

  // Whether the process is one of its compilers. That and all it starts are then one unit.
  virtual bool IsCompiler(const Process& /*process*/) const { return false; }

  // The name of the stage that a step of one of its units belongs to.
  virtual std::string StageName(const Step& step) const;

  // For a step of any unit; the likeliest first.
  virtual std::vector<Remedy> Remedies(const Step& /*step*/, Dimension /*cause*/) const {
    return {};
  }

  // Changes that may keep a compiler of its own from the shortcut; the likeliest first.
  virtual std::vector<Remedy> Forbid(const Process& /*compiler*/, Shortcut /*shortcut*/) const {
    return {};
  }

  // Whether a temporary file that was compiled only serves a compiler of its own, and is no
  // product.
  virtual bool IsScaffolding(std::string_view /*name*/) const { return false; }

  // Whether the step leaves a trace of its passes only in a deep trace.
  virtual bool HasDeepTrace(const Step& /*step*/) const { return false; }

  // Whether the step runs code whose source lines can be pinned and flipped.
  virtual bool HasSites(const Step& /*step*/) const { return false; }

  // What to do where no remedy helps, if the probe knows better than the general advice.
  virtual std::string Advice(const Step& /*step*/, Dimension /*cause*/) const { return ""; }
};

// A remedy that adds arguments to each call of `program`.
Remedy AddArguments(const Process& program, std::vector<std::string> arguments);

Remedy SetVariables(Variables variables);

// Whether `name` is `tool`, perhaps with a target before it and a version after it.
bool IsTool(std::string_view name, std::string_view tool);

bool HasArgument(const Process& process, std::string_view argument);

// The source file among the arguments, as written there. Empty if there is none.
std::string_view SourceArgument(const Process& process);

}  // namespace lockstep
