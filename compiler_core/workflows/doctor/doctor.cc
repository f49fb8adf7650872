
#include <unistd.h>

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/subprocess.h"
#include "compiler_core/engine.h"
#include "compiler_core/probes/llvm/guest/compiler.h"
#include "compiler_core/probes/pipelines/toolchain.h"
#include "compiler_core/workflows/common/session.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

constexpr char kNamespaces[] =
    "allow user namespaces: sysctl user.max_user_namespaces=15000, or in Docker --security-opt "
    "seccomp=unconfined";

class Surveyor {
 public:
  Surveyor(const std::string& directory, std::span<const std::string> environment)
      : directory_(directory),
        environment_(environment.begin(), environment.end()),
        variables_(ParseVariables(environment_)),
        path_(variables_["PATH"]) {}

  std::vector<Ability> Survey() && {
    topic_ = "Vary";
    if (const absl::Status status = TryRun(); !status.ok()) Add(kAnyRun, false, status.message());
    topic_ = "Trace";
    AddLlvm();
    AddProgram("MLIR", "mlir-opt", "conda install -c conda-forge mlir");
    AddProgram("nvcc", "nvcc", "conda install -c conda-forge cuda-nvcc");
    AddProgram("GCC", "gcc", "sudo apt-get install g++");
    AddPython();
    topic_ = "Target";
    AddTargets();
    topic_ = "Reduce and debug";
    AddProgram("LLVM IR", "llvm-reduce", "conda install -c conda-forge llvm-tools");
    AddProgram("MLIR", "mlir-reduce", "conda install -c conda-forge mlir");
    AddProgram("C, C++, CUDA", "cvise", "sudo apt-get install cvise");
    AddProgram("debugger", "gdb", "sudo apt-get install gdb");
    return std::move(abilities_);
  }

 private:
  void Add(std::string_view name, bool present, std::string_view words) {
    abilities_.push_back({topic_, std::string(name), present, std::string(words)});
  }

  void AddProgram(std::string_view name, std::string_view program, std::string_view install) {
    const absl::StatusOr<std::string> found = Toolchain(variables_).LlvmProgram(program, "");
    Add(name, found.ok(), found.ok() ? FindProgram(*found, path_) : install);
  }

  absl::Status TryRun() {
    v1::CheckRequest request;
    for (const char* word : {"/bin/sh", "-c", ":"}) request.add_command(word);
    request.set_directory(directory_);
    request.set_vary("all");
    request.mutable_environment()->Assign(environment_.begin(), environment_.end());
    ProgressSink sink;
    const std::atomic<bool> never = false;
    const absl::StatusOr<std::unique_ptr<Session>> started = Session::Start(request, sink, never);
    if (!started.ok()) return started.status();
    Session& session = **started;
    const RunRequest run{session.setup().job, session.setup().source.Controlled(1)};
    if (const auto runs = session.RunAll({&run, 1}); !runs.ok()) return runs.status();
    const Isolation& isolation = session.runner().isolation();
    const bool overlaid = isolation.kind == Isolation::Kind::kOverlay;
    Add("private views", overlaid,
        overlaid ? "runs go in parallel, each on an overlay"
                 : absl::StrCat("runs use a copy of the tree (", isolation.reason, ")",
                                isolation.kind == Isolation::Kind::kSequence
                                    ? absl::StrCat("; ", kNamespaces)
                                    : ""));
    Add("your files", isolation.allowed.empty(),
        !isolation.allowed.empty()
            ? absl::StrCat(kAllowWritesVariable, " lets commands change ",
                           absl::StrJoin(isolation.allowed, ", "))
            : absl::StrCat("protected by ", isolation.kind == Isolation::Kind::kSequence
                                                ? "Landlock"
                                                : "read-only mounts"));
    Add("pid", isolation.process_namespace,
        isolation.process_namespace
            ? "in a PID namespace"
            : absl::StrCat("varied, but only pretended when held; ", kNamespaces));
    const auto add_unless_noted = [&](std::string_view name, std::string_view mark,
                                      std::string_view how, std::string_view cure) {
      for (const std::string& note : session.runner().Notes()) {
        if (absl::StrContains(note, mark)) return Add(name, false, absl::StrCat(note, "; ", cure));
      }
      Add(name, true, how);
    };
    add_unless_noted("heap", "randomisation", "seeded, with address randomisation off",
                     "allow the system call personality");
    add_unless_noted("locale", "for locale", "another locale and time zone",
                     "sudo apt-get install locales");
    Add("all others", true, "by the preloaded library, in programs that are not static");
    return absl::OkStatus();
  }

  void AddLlvm() {
    const std::string plugin =
        RuntimeFiles::Locate().value_or(RuntimeFiles()).folder + "/liblockstep_llvm22.so";
    std::set<std::string> seen;
    for (const std::string_view folder : absl::StrSplit(path_, ':')) {
      for (const std::string& name :
           ListDirectory(std::string(folder)).value_or(std::vector<std::string>())) {
        static const LazyRE2 kTool = {R"((clang|opt)(-\d+)?)"};
        if (!RE2::FullMatch(name, *kTool)) continue;
        std::error_code error;
        const std::string real = std::filesystem::canonical(FindProgram(name, path_), error);
        const auto compiler =
            seen.insert(real).second ? llvm_probe::IdentifyCompiler(real) : std::nullopt;
        if (!compiler) continue;
        if (CanLoadPlugin(*compiler, plugin)) {
          Add(name, true, "every pass, inside the process");
        } else {
          Add(name, CanDump(*compiler),
              CanDump(*compiler) ? "every pass, from dumps, which is slower"
                                 : "its passes take LLVM 14 or later");
        }
      }
    }
    if (seen.empty()) Add("LLVM", false, "conda install -c conda-forge clangxx=22 llvm-tools=22");
  }

  void AddPython() {
    const std::string python = FindProgram("python3", path_);
    const std::string command[] = {python, "-c",
                                   "import importlib.metadata as m\nfor d in m.distributions(): "
                                   "print(f'<{d.name}>'.lower().replace('_', '-'), d.version)"};
    const std::string listing =
        python.empty() ? "" : CaptureOutput(command, environment_).value_or("");
    for (const std::string_view package : {"dace", "gt4py", "triton", "numba-cuda"}) {
      std::string version;
      const bool found = RE2::PartialMatch(listing, absl::StrCat("<", package, "> (.*)"), &version);
      Add(package, found,
          found ? absl::StrCat(version, ", in ", python) : absl::StrCat("pip install ", package));
    }
  }

  void AddTargets() {
    const Toolchain tools(variables_);
    const auto add = [&](std::string_view name, std::initializer_list<absl::Status> needs) {
      absl::Status status;
      for (const absl::Status& need : needs) status.Update(need);
      Add(name, status.ok(), status.ok() ? "compiled, with no GPU" : status.message());
    };
    const absl::Status llc = tools.LlvmProgram("llc", "llvm-tools").status();
    add("sm_* from .ll", {llc, tools.Program("ptxas", "cuda-nvcc").status()});
    add("sm_* from .cu", {tools.Program("nvcc", "cuda-nvcc").status()});
    add("gfx* from .ll", {llc, tools.Linker().status()});
    add("gfx* from .cu", {tools.HipCompiler().status()});
    const bool has_gpu = access("/dev/nvidiactl", F_OK) == 0;
    Add("NVIDIA's JIT", has_gpu,
        has_gpu ? "it is one more stage" : "run where there is an NVIDIA GPU");
  }

  const std::string directory_;
  const std::vector<std::string> environment_;
  Variables variables_;
  const std::string path_;
  std::string topic_;
  std::vector<Ability> abilities_;
};

}  // namespace

std::vector<Ability> SurveyMachine(const std::string& directory,
                                   std::span<const std::string> environment) {
  return Surveyor(directory, environment).Survey();
}

}  // namespace lockstep::engine
