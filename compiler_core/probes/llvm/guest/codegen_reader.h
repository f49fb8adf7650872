#pragma once

// Finds the pass of LLVM's code generator that made one function invalid.
//
// The code generator has no -verify-each. So the compiler dumps the module before and after each
// pass on that function, and the reader keeps each distinct version with the passes that changed
// it. Finish verifies the versions from the last one backwards, until it meets a valid one. The
// pass that made the next version is to blame. For machine code, the reader takes the pass from the
// report of -verify-machineinstrs.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::llvm_probe {

struct BreakingPass {
  std::string pass;
  // The IR that went in.
  std::string input;
  // What the verifier said of the IR that came out.
  std::string complaint;
};

// Reads the compiler's standard error.
class CodegenReader {
 public:
  // Returns the complaint about a module's text, or nothing if it is valid.
  using Verifier = std::function<std::optional<std::string>(const std::string&)>;

  explicit CodegenReader(std::string function) : function_(std::move(function)) {}

  // `line` ends in its newline.
  void ReadLine(std::string_view line);
  // Call this after the last line. Returns nothing unless exactly one pass can be blamed.
  std::optional<BreakingPass> Finish(const Verifier& verify);

 private:
  enum class Kind : uint8_t { kBefore, kAfter, kBeforeMachinePass };
  struct Dump {
    Kind kind;
    std::string pass;
    std::string text;
    bool is_in_function = false;
  };
  // One state of the whole module, and the passes that led to it from the previous one. Passes on
  // regions and on the module dump only a part of the IR, so there can be several such passes.
  struct Version {
    std::string module;
    std::set<std::string> authors;
  };

  void StartDump(std::string_view banner);
  bool BelongsToDump(std::string_view line);
  void EndDump();
  void ReadMessage(std::string_view text);
  std::optional<BreakingPass> BlameIrPass(const Verifier& verify) const;

  const std::string function_;
  std::optional<Dump> dump_;
  std::string last_before_;
  std::set<std::string> authors_;
  std::vector<Version> versions_;
  // For each machine pass, its input the last time that it ran.
  std::map<std::string, std::string> machine_inputs_;
  BreakingPass machine_fault_;
  bool is_machine_fault_here_ = false;
};

}  // namespace lockstep::engine::llvm_probe
