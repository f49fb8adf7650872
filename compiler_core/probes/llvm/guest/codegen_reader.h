#pragma once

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

// The code generator has no -verify-each. This finds the pass that broke one function from its
// dumps before and after each pass, and from what -verify-machineinstrs prints.
class CodegenReader {
 public:
  // Returns the complaint about a module's text, or nothing if it is valid.
  using Verifier = std::function<std::optional<std::string>(const std::string&)>;

  explicit CodegenReader(std::string function) : function_(std::move(function)) {}

  // `line` ends in its newline.
  void ReadLine(std::string_view line);
  // After the last line. Nothing unless the dumps leave just one pass to blame.
  std::optional<BreakingPass> Finish(const Verifier& verify);

 private:
  enum class Kind : uint8_t { kBefore, kAfter, kBeforeMachinePass };
  struct Dump {
    Kind kind;
    std::string pass;
    std::string text;
    bool is_in_function = false;
  };
  // Passes on regions and on the module dump only a part, so a version can have several authors.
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
  // By pass, from the last time that it ran.
  std::map<std::string, std::string> machine_inputs_;
  BreakingPass machine_fault_;
  bool is_machine_fault_here_ = false;
};

}  // namespace lockstep::engine::llvm_probe
