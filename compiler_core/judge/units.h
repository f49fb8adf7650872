#pragma once

// Groups the nodes of a run's trace into units, names the units, and pairs nodes across runs.
//
// A unit is one piece of work that a finding can blame. There are three sorts:
//
//     a known compiler, with all processes that it starts      nvcc with its cicc and ptxas
//     an in-process compile                                    one Triton kernel
//     any other process, by itself                             python3 generate.py
//
// The first two are compilations. Every node is in exactly one unit. Indexes of nodes differ from
// run to run, so names and signatures leave out temporary names and the path of the tree.

#include <map>
#include <string>
#include <vector>

#include "compiler_core/model/unit.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// A view of one unit. The trace has to outlive it.
class Unit {
 public:
  // The unit that `node` is in.
  Unit(const RunTrace& trace, int node);

  // The index of the unit's outermost node. Two nodes are in one unit just if this is equal.
  int root() const { return root_; }
  // Null unless the unit is an in-process compile.
  const InProcessCompile* in_process() const { return trace_.CompileAt(root_); }
  bool IsCompilation() const { return CompilerProbe(trace_, root_) != nullptr; }

  // The compiled program's name, or else the source that the unit compiles, or else the file that
  // it writes, or else its tool. Paths are relative to `directory`.
  std::string Name(const std::string& directory) const;
  // Such as "nvcc", "triton" or "python3 generate.py".
  std::string Tool() const;
  // The unit's name, variant and test.
  UnitId Id(const std::string& directory) const;

 private:
  const RunTrace& trace_;
  int root_;
};

// The node in its unit, as the probes' rules take it.
Step StepOf(const RunTrace& trace, int node);

// The node as a stage of its unit, such as "ptxas". Outside a compilation this is the unit's tool.
std::string StageName(const RunTrace& trace, int node);

// The test that a node belongs to. Empty if there is none.
std::string TestOf(const RunTrace& trace, int node);

// `path` as a user in `directory` would write it.
std::string ShownPath(const RunTrace& trace, const std::string& path, const std::string& directory);

// ShownPath without temporary names, such as "/tmp/**/kernel.o". Below a temporary folder only the
// base name is kept, since build tools repeat that folder's name further down.
std::string SteadyPath(const RunTrace& trace, const std::string& path,
                       const std::string& directory);

// What a node was asked to do, in a form that is equal across runs: the arguments of a process, or
// the tool, program and test of an in-process compile.
std::vector<std::string> SignatureOf(const RunTrace& trace, int node);

// By the root of each unit, its nodes that traced passes or wrote an artifact. An empty file that
// was deleted again does not count.
std::map<int, std::vector<int>> StagesByUnit(const RunTrace& trace);

// A JIT may write its generated code to a file and start a compiler on that file. This maps the
// root of each such compiler, and of each that reads its results, to the in-process compile.
std::map<int, int> ProgramsBehindUnits(const RunTrace& trace);

// The node of `other` that corresponds to `node` of `trace`, or kNoIndex. Nodes correspond if they
// have the same executable, directory and signature. Several of those are paired in order.
int FindTwin(const RunTrace& trace, int node, const RunTrace& other);

}  // namespace lockstep::engine
