#include "compiler_core/probes/pipelines/pipelines.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/probes/pipelines/toolchain.h"

namespace lockstep::engine {
namespace {

using Words = std::vector<std::string>;

// Writes a shell script, a step on each line.
class PipelineWriter {
 public:
  explicit PipelineWriter(const PipelineRequest& request)
      : request_(request),
        tools_(request.variables),
        target_(request.target),
        source_(request.source.starts_with('-') ? "./" + request.source : request.source),
        // The stem must not look like an option to a tool, or like a pattern in the outputs' glob.
        stem_(absl::StrReplaceAll(std::filesystem::path(source_).stem().string(),
                                  {{"*", "_"}, {"?", "_"}, {"[", "_"}, {"\\", "_"}})) {
    if (stem_.starts_with('-')) stem_[0] = '_';
  }

  absl::StatusOr<Pipeline> Write() && {
    const std::string kind = std::filesystem::path(source_).extension();
    if (kind == ".ll" || kind == ".bc") {
      RETURN_IF_ERROR(AddLlvm());
    } else if (kind == ".cu" || kind == ".hip") {
      RETURN_IF_ERROR(AddGpuSource(source_, ""));
    } else if (kind == ".sdfg") {
      RETURN_IF_ERROR(AddSdfg());
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat(source_, " is no .ll, .bc, .cu, .hip or .sdfg file, so it takes a command"));
    }
    std::string binaries = File("o");
    if (is_nvidia()) binaries = File("*cubin");
    if (is_amd()) binaries = File("hsaco");
    return Pipeline{{"/bin/sh", "-ec", absl::StrJoin(lines_, "\n")}, binaries};
  }

 private:
  bool is_nvidia() const { return target_.starts_with("sm_"); }
  bool is_amd() const { return target_.starts_with("gfx"); }
  static bool HasNvidiaGpu() { return access("/dev/nvidiactl", F_OK) == 0; }
  std::string File(std::string_view kind) const {
    return absl::StrCat(stem_, ".", target_, ".", kind);
  }
  // Adds a line. `words` are quoted, and `more` is appended without quoting.
  void Add(const Words& words, std::string_view more = "") {
    lines_.push_back(absl::StrCat(ShellQuote(words), more));
  }
  void AddJit() {
    Add({request_.runtime_folder + "/lockstep-jit", File("ptx"), File("jit.cubin")});
  }

  // Returns a sed script that gives an LLVM module the target's calling convention for kernels, and
  // its intrinsics for the indexes of threads and blocks.
  std::string RetargetScript() const {
    std::string script =
        R"sed(/^target (datalayout|triple)/d; s/"(target|tune)-(cpu|features)"=/"former-\1-\2"=/g)sed";
    std::string_view convention;
    if (is_nvidia()) {
      convention = "ptx_kernel";
      script +=
          R"(; s/@llvm.amdgcn.workitem.id/@llvm.nvvm.read.ptx.sreg.tid/; s/@llvm.amdgcn.workgroup.id/@llvm.nvvm.read.ptx.sreg.ctaid/)";
    } else if (is_amd()) {
      convention = "amdgpu_kernel";
      script +=
          R"(; s/@llvm.nvvm.read.ptx.sreg.tid/@llvm.amdgcn.workitem.id/; s/@llvm.nvvm.read.ptx.sreg.ctaid/@llvm.amdgcn.workgroup.id/)";
    }
    return absl::StrCat(script, "; /^define/s/ (ptx|amdgpu|spir)_kernel / ", convention, " /");
  }

  absl::Status AddLlvm() {
    ASSIGN_OR_RETURN(const std::string opt, tools_.Newest("opt", "llvm-tools"));
    ASSIGN_OR_RETURN(const std::string llc, tools_.Newest("llc", "llvm-tools"));
    const std::string optimised = stem_ + ".optimised.ll";
    Add({opt, "-O2", "-S", source_, "-o", optimised});
    Add({"sed", "-E", RetargetScript(), optimised}, " > " + ShellQuote(Words{File("ll")}));
    if (is_nvidia()) {
      ASSIGN_OR_RETURN(const std::string ptxas, tools_.Program("ptxas", "cuda-nvcc"));
      Add({llc, "-mtriple=nvptx64-nvidia-cuda", "-mcpu=" + target_, File("ll"), "-o", File("ptx")});
      Add({ptxas, "-arch=" + target_, File("ptx"), "-o", File("cubin")});
      if (HasNvidiaGpu()) AddJit();
    } else if (is_amd()) {
      ASSIGN_OR_RETURN(const std::string lld, tools_.Linker());
      Add({llc, "-mtriple=amdgcn-amd-amdhsa", "-mcpu=" + target_, "-filetype=obj", File("ll"), "-o",
           File("o")});
      Add({lld, "-shared", File("o"), "-o", File("hsaco")});
    } else {
      Add({llc, "-filetype=obj", File("ll"), "-o", File("o")});
    }
    return absl::OkStatus();
  }

  absl::Status AddGpuSource(const std::string& source, std::string_view more) {
    const std::string headers = request_.runtime_folder + "/include";
    if (is_nvidia()) {
      ASSIGN_OR_RETURN(const std::string nvcc, tools_.Program("nvcc", "cuda-nvcc"));
      const auto add = [&](const std::string& kind) {
        Add({nvcc, "-x", "cu", "-std=c++20", "-arch=" + target_, "-I" + headers + "/for_cuda",
             "-" + kind, source, "-o", File(kind)},
            more);
      };
      add("cubin");
      if (!HasNvidiaGpu()) return absl::OkStatus();
      add("ptx");
      AddJit();
      return absl::OkStatus();
    }
    if (!is_amd())
      return absl::InvalidArgumentError(
          absl::StrCat(source, " holds kernels, and so has no pipeline for cpu"));
    ASSIGN_OR_RETURN(Words command, tools_.HipCompiler());
    command.insert(command.end(),
                   {"-x", "hip", "-std=c++20", "--offload-arch=" + target_, "--offload-device-only",
                    "--no-gpu-bundle-output", "-fuse-cuid=none", "-O3", "-I" + headers + "/for_hip",
                    "-idirafter", headers + "/for_old_hip", "-include", "cuda_runtime.h", source,
                    "-o", File("hsaco")});
    Add(command, more);
    return absl::OkStatus();
  }

  absl::Status AddSdfg() {
    ASSIGN_OR_RETURN(const std::string python, tools_.Program("python3", "python"));
    const std::string generated = File(is_nvidia() || is_amd() ? "cu" : "cpp");
    lines_.push_back(absl::StrCat(
        "dace=$(",
        ShellQuote(Words{python, request_.runtime_folder + "/probes/dace/sdfg_to_source.py",
                         source_, generated}),
        ")"));
    if (is_nvidia())
      return AddGpuSource(generated, R"( -I"$dace" --expt-relaxed-constexpr -DWITH_CUDA)");
    if (is_amd()) return AddGpuSource(generated, R"( -I"$dace" -DWITH_HIP)");
    ASSIGN_OR_RETURN(const std::string compiler, tools_.Program("c++", "cxx-compiler"));
    Add({compiler, "-std=c++20", "-O3", "-fopenmp", "-c", generated, "-o", File("o")},
        R"( -I"$dace")");
    return absl::OkStatus();
  }

  const PipelineRequest& request_;
  const Toolchain tools_;
  const std::string& target_;
  const std::string source_;
  std::string stem_;
  Words lines_;
};

}  // namespace

absl::StatusOr<Pipeline> PipelineFor(const PipelineRequest& request) {
  struct stat info{};
  if (stat(AbsolutePath(request.source, request.directory).c_str(), &info) != 0)
    return FileError("read", request.source);
  if (!S_ISREG(info.st_mode))
    return absl::InvalidArgumentError(absl::StrCat(request.source, " is not a file"));
  return PipelineWriter(request).Write();
}

}  // namespace lockstep::engine
