#include "compiler_core/probes/llvm/guest/verified_run.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "compiler_core/probes/llvm/guest/codegen_reader.h"
#include "compiler_core/probes/llvm/guest/dump_run.h"
#include "compiler_core/probes/llvm/guest/stage_names.h"
#include "compiler_core/probes/tap/child.h"
#include "compiler_core/trace/raw_file.h"
#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine::llvm_probe {
namespace {

constexpr int kFirstClangToVerifyEach = 17;

void Record(const BreakingPass& found, StageWriter& writer) {
  writer.Output(wire::kBrokenBy + found.pass, found.input);
  writer.Output(wire::kComplaint, found.complaint);
}

// If this line of a crash report or of the verifier names the function that the code generator was
// compiling, returns that name. Otherwise returns "".
std::string_view FunctionInCodegen(std::string_view line) {
  line.remove_suffix(1);
  if (constexpr std::string_view kVerifier = "in function "; line.starts_with(kVerifier))
    return line.substr(kVerifier.size());
  constexpr std::string_view kFrame = "' on function '@";
  const size_t at = line.find(kFrame);
  if (at == std::string::npos || !line.ends_with('\'') ||
      line.find("\tRunning pass '") == std::string::npos)
    return "";
  const std::string_view name = line.substr(0, line.size() - 1).substr(at + kFrame.size());
  return name.starts_with('"') ? name.substr(1, name.size() - 2) : name;
}

// Follows what -debug-pass-manager, -print-before-all and -verify-each print.
class VerifierReader {
 public:
  void ReadLine(std::string_view line) {
    if (const std::string_view name = FunctionInCodegen(line); !name.empty()) died_at_ = name;
    if (!is_broken_) ReadOptimisersLine(line);
  }

  void Finish(StageWriter& writer) const {
    // If the compile reached the code generator, all passes of the optimiser were verified, and its
    // last one is not to blame.
    if (!died_at_.empty()) {
      writer.Output(wire::kDiedInCodegen, died_at_);
      return;
    }
    // VerifierPass runs at the start or the end of the pipeline. If it finds the fault, no pass can
    // be named.
    if (!is_broken_ || pass_.empty() || pass_ == "VerifierPass") return;
    Record({pass_, input_, complaint_}, writer);
    writer.Output(wire::kBrokenNear, function_);
  }

 private:
  void ReadOptimisersLine(std::string_view line) {
    const std::string_view text = line.substr(line.find_first_not_of(' '));
    if (line.starts_with("*** IR Dump Before ") || line.starts_with("; *** IR Dump Before ")) {
      dump_.emplace();
    } else if (text.starts_with("Running pass: ")) {
      const std::string_view title = text.substr(text.find(':') + 2);
      const std::string_view pass = title.substr(0, title.find(" on "));
      if (IsContainer(pass)) return;
      pass_ = pass;
      input_ = std::exchange(dump_, std::nullopt).value_or("");
    } else if (dump_) {
      *dump_ += line;
    } else if (constexpr std::string_view kFunction = "Verifying function ";
               text.starts_with(kFunction)) {
      function_ = text.substr(kFunction.size(), text.size() - kFunction.size() - 1);
      complaint_.clear();
    } else if (text.starts_with("Verifying module ")) {
      complaint_.clear();
    } else if (text.find("Broken function found") != std::string::npos ||
               text.find("Broken module found") != std::string::npos) {
      is_broken_ = true;
    } else if (complaint_.empty()) {
      complaint_ = text.substr(0, text.size() - 1);
    }
  }

  // The dump in progress, which ends where its pass is announced.
  std::optional<std::string> dump_;
  std::string pass_;
  std::string input_;
  // The function that was verified last. A capturing run dumps only the passes on that function,
  // which saves most dumps.
  std::string function_;
  std::string complaint_;
  std::string died_at_;
  bool is_broken_ = false;
};

// Returns the wait status, or nothing if the compiler could not start.
std::optional<int> RunReadingLines(const TapCall& call, const std::vector<std::string>& arguments,
                                   const std::function<void(std::string_view)>& read) {
  std::string line;
  return RunReadingErrors(call, arguments, [&](std::string_view bytes) {
    for (size_t end = 0; (end = bytes.find('\n')) != std::string::npos;
         bytes.remove_prefix(end + 1)) {
      line += bytes.substr(0, end + 1);
      read(line);
      line.clear();
    }
    line += bytes;
    return true;
  });
}

// Verifies a module's text, and returns the complaint if it is invalid. The same compiler reads the
// module and does nothing with it, since another version might not understand its IR.
std::optional<std::string> Verify(const TapCall& call, Tool tool, const CommandLine& command,
                                  const std::string& module) {
  const int file = memfd_create("module", 0);
  if (file < 0) return std::nullopt;
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  std::vector<std::string> arguments = {call.arguments[0]};
  if (tool == Tool::kLlc) {
    arguments.insert(arguments.end(), {"-O0", "-stop-before=pre-isel-intrinsic-lowering"});
  } else {
    arguments.insert(arguments.end(), {"-cc1", "-emit-llvm-bc", "-disable-llvm-passes", "-w"});
    const auto triple = std::ranges::find(command.words(), "-triple");
    if (command.words().end() - triple >= 2) arguments.insert(arguments.end(), triple, triple + 2);
    arguments.insert(arguments.end(), {"-x", "ir"});
  }
  arguments.insert(arguments.end(), {path, "-o", "/dev/null"});
  std::string complaint;
  std::optional<int> status;
  if (write(file, module.data(), module.size()) == std::ssize(module)) {
    status = RunReadingLines(call, arguments, [&](std::string_view line) {
      // That path means nothing to the user.
      if (const size_t at = line.find("error: ", line.find(path)); at != std::string::npos)
        line.remove_prefix(at + std::string_view("error: ").size());
      if (complaint.empty()) complaint = line.substr(0, line.size() - 1);
    });
  }
  close(file);
  return status.value_or(0) != 0 ? std::optional(complaint) : std::nullopt;
}

// Appends options of LLVM itself to `words`. For clang, each needs -mllvm before it.
void AddOptions(Tool tool, const std::vector<std::string>& options,
                std::vector<std::string>& words) {
  for (const std::string& option : options) {
    if (tool == Tool::kClang) words.emplace_back("-mllvm");
    words.push_back(option);
  }
}

std::vector<std::string> VerifyingArguments(const CommandLine& command,
                                            const std::vector<std::string>& options) {
  std::vector<std::string> arguments = command.With(options);
  // Have the input verified too. Otherwise the first pass would be blamed for IR that came in
  // invalid.
  std::erase_if(arguments, [](const std::string& word) {
    return word.starts_with('-') &&
           (word.ends_with("-disable-verify") || word == "-disable-llvm-verifier");
  });
  return arguments;
}

std::optional<int> VerifyOptimiser(const TapCall& call, const Compiler& compiler,
                                   const CommandLine& command, StageWriter& writer) {
  std::vector<std::string> options;
  if (compiler.tool == Tool::kOpt) {
    options = {"-verify-each", "-debug-pass-manager"};
  } else if (compiler.tool == Tool::kClang &&
             (compiler.version == 0 || compiler.version >= kFirstClangToVerifyEach)) {
    options = {"-llvm-verify-each", "-fdebug-pass-manager"};
  }
  if (const auto& function = call.directives.capture; function && !options.empty()) {
    AddOptions(compiler.tool, {"-print-before-all", "-print-module-scope"}, options);
    if (!function->empty())
      AddOptions(compiler.tool, {"-filter-print-funcs=" + *function}, options);
  }
  VerifierReader reader;
  const std::optional<int> status =
      RunReadingLines(call, VerifyingArguments(command, options),
                      [&](std::string_view line) { reader.ReadLine(line); });
  if (status.value_or(0) != 0) reader.Finish(writer);
  return status;
}

std::optional<int> VerifyCodegen(const TapCall& call, Tool tool, const CommandLine& command,
                                 const std::string& function, StageWriter& writer) {
  std::vector<std::string> options;
  AddOptions(tool,
             {"-print-before-all", "-print-after-all", "-print-module-scope",
              "-filter-print-funcs=" + function},
             options);
  if (call.directives.verify_machine && !command.HasPrefix("verify-machineinstrs"))
    AddOptions(tool, {"-verify-machineinstrs"}, options);
  CodegenReader reader(function);
  const std::optional<int> status =
      RunReadingLines(call, VerifyingArguments(command, options),
                      [&](std::string_view line) { reader.ReadLine(line); });
  if (status.value_or(0) == 0) return status;
  const auto verify = [&](const std::string& module) {
    return Verify(call, tool, command, module);
  };
  if (const std::optional<BreakingPass> found = reader.Finish(verify)) Record(*found, writer);
  return status;
}

}  // namespace

bool CanVerifyEach(const Compiler& compiler, const CommandLine& command) {
  return command.AllowsDumps() && CanDump(compiler);
}

void RunVerifyingEach(const TapCall& call, const Compiler& compiler, const CommandLine& command) {
  if (command.IsDriver()) RunWithDumps(call, compiler, command);
  // Symbolising the stack trace of the verifier's abort is slow, and writes files.
  setenv("LLVM_DISABLE_SYMBOLIZATION", "1", /*replace=*/1);
  StageWriter writer;
  const std::string function = call.directives.verify.value_or("");
  const std::optional<int> status =
      function.empty() || compiler.tool == Tool::kOpt
          ? VerifyOptimiser(call, compiler, command, writer)
          : VerifyCodegen(call, compiler.tool, command, function, writer);
  if (!status) call.Execute(call.arguments);
  EndAs(*status, /*signal_as_code=*/false);
}

}  // namespace lockstep::engine::llvm_probe
