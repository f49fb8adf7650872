#pragma once

// Signs that a file which looks like an input is in fact the result of an earlier run.
//
// Sources, scripts and whatever a compiler or a plain tool is told to read are inputs as a rule,
// and trying each of them would cost a run. But a generator writes sources too, and a hand-written
// build may skip its compile because a stored checksum matches. A sign only earns a file its trial
// (cold_start.h), so a wrong one costs time and cannot change the verdict.

#include <set>
#include <string>
#include <string_view>

#include "compiler_core/trace/run_trace.h"

namespace lockstep::engine::redo {

// Whether the file is an ELF file, an archive or LLVM bitcode.
bool IsCompiled(const std::string& path);

// Whether the name is that of a file which an interpreter imports, or of a tool's settings.
bool IsScriptOrSettings(std::string_view path);

// Whether the name suggests a stamp or a stored checksum, such as "a.c.md5" or "build.done".
bool IsNamedLikeStamp(std::string_view path);

// What the scripts and makefiles of one run say about files.
class ScriptSigns {
 public:
  // Reads the scripts in the tree that the run used, and those that it gave to a shell with -c.
  explicit ScriptSigns(const RunTrace& trace);

  // Whether a shell script or a makefile has the file's name after ">" or "-o".
  bool IsWrittenByScript(std::string_view path) const;

  // Whether a script may have been generated: it says so in its first lines, its name is a hash, or
  // another script has its whole name in a string.
  bool MayBeGenerated(const std::string& path) const;

 private:
  void ReadShellText(std::string_view text);

  // Base names.
  std::set<std::string, std::less<>> written_;
  std::set<std::string, std::less<>> quoted_;
};

}  // namespace lockstep::engine::redo
