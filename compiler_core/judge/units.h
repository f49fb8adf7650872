#pragma once

// Finding, naming and pairing the compilations of a run.

#include <map>
#include <string>
#include <vector>

#include "compiler_core/probes/probe.h"
#include "compiler_core/run/runner.h"

namespace lockstep::engine {

// A process in its unit: the outermost known compiler around it, or else itself.
Step StepOf(const RunTrace& trace, int process);

bool IsCompilation(const Step& step);

// The source that the unit compiles, or else the file that it writes. Relative to `directory`.
std::string UnitName(const Step& step, const std::string& directory);
// The unit's program, such as "nvcc" or "python3 generate.py".
std::string ToolName(const Step& step);
// The process as a stage of its unit.
std::string StageName(const Step& step);

// `path` as a user in `directory` would write it.
std::string ShownPath(const RunTrace& trace, const std::string& path, const std::string& directory);

// The same without temporary names. Below a temporary folder only the base name is kept, since
// build tools repeat that folder's name further down.
std::string SteadyPath(const RunTrace& trace, const std::string& path,
                       const std::string& directory);

// The arguments as the user has them, without temporary names.
std::vector<std::string> SteadyArguments(const RunRecord& run, int process);

// The processes that wrote a file with something in it or traced passes, by the unit they are in.
std::map<int, std::vector<int>> StagesByUnit(const RunTrace& trace);

// The pytest test that a process, or a program, belongs to. Empty if there is none.
std::string TestOf(const RunTrace& trace, int process);

// By unit, the program whose code it builds, at first hand or from what such a unit wrote.
std::map<int, int> ProgramsBehindUnits(const RunTrace& trace);

// The process in `other` that stands where `process` does in `run`, or kNoIndex.
int FindTwin(const RunRecord& run, int process, const RunRecord& other);

}  // namespace lockstep::engine
