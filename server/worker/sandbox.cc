#include "server/worker/sandbox.h"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/runtime_files.h"
#include "base/scratch.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "base/variables.h"
#include "proto/files.h"

namespace lockstep::server {
namespace {

constexpr std::array kSystemPaths = {"/usr",
                                     "/bin",
                                     "/sbin",
                                     "/lib",
                                     "/lib32",
                                     "/lib64",
                                     "/libx32",
                                     "/opt",
                                     "/sys",
                                     "/etc/alternatives",
                                     "/etc/ld.so.cache",
                                     "/etc/ld.so.conf",
                                     "/etc/ld.so.conf.d",
                                     "/etc/passwd",
                                     "/etc/group",
                                     "/etc/hosts",
                                     "/etc/nsswitch.conf",
                                     "/etc/localtime",
                                     "/etc/os-release",
                                     "/etc/debian_version",
                                     "/etc/redhat-release",
                                     "/etc/lsb-release",
                                     "/etc/locale.alias",
                                     "/dev/null",
                                     "/dev/zero",
                                     "/dev/full",
                                     "/dev/random",
                                     "/dev/urandom"};
// Each names folders, with colons between them.
constexpr std::array kFolderVariables = {"LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH",
                                         "ROCM_PATH",       "HIP_PATH",  "HIP_DEVICE_LIB_PATH"};
constexpr std::array kDeviceVariables = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};
constexpr char kHome[] = "/lockstep-home";

// Whether the folder is a Python or conda environment or a toolchain's prefix, and not just any
// folder with programs in it.
bool IsInstallation(const std::string& folder) {
  const auto has = [&](const char* name) {
    return access(absl::StrCat(folder, "/", name).c_str(), F_OK) == 0;
  };
  return has("conda-meta") || has("pyvenv.cfg") || (has("shims") && has("versions")) ||
         (has("include") && (has("lib") || has("lib64")));
}

std::vector<std::string> FoldersOfLoadedLibraries() {
  std::vector<std::string> folders;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* list) {
        if (library->dlpi_name[0] == '/')
          static_cast<std::vector<std::string>*>(list)->emplace_back(
              DirectoryName(library->dlpi_name));
        return 0;
      },
      &folders);
  return folders;
}

absl::Status MakeOwnFolders(const std::string& root) {
  // An uploaded tree cannot have files in /dev or /proc. The other paths may be the client's links,
  // so they are only created, and never entered.
  for (const char* folder : {"/dev", "/dev/shm", "/proc", "/tmp", kHome}) {
    if (mkdir((root + folder).c_str(), 0755) != 0 && errno != EEXIST)
      return FileError("create", root + folder);
  }
  for (const auto& [name, target] :
       {std::pair("fd", ""), {"stdin", "/0"}, {"stdout", "/1"}, {"stderr", "/2"}}) {
    const std::string link = absl::StrCat(root, "/dev/", name);
    if (symlink(absl::StrCat("/proc/self/fd", target).c_str(), link.c_str()) != 0)
      return FileError("create", link);
  }
  return absl::OkStatus();
}

}  // namespace

void Sandbox::Show(const std::string& path) {
  if (!path.starts_with('/')) return;
  const v1::File end = Resolve(path, /*follow_last=*/true, [&](const v1::File& step) {
    if (step.kind() == v1::File::LINK) view_.shown.insert(step.path());
  });
  if (end.path() != "/" && !view_.hidden.contains(end.path()))
    view_.shown.insert(AbsolutePath(end.path(), "/"));
}

void Sandbox::ShowSearchPath(std::string_view path, std::string_view home) {
  std::vector<std::string> kept;
  for (const std::string_view entry : absl::StrSplit(path, ':')) {
    const std::string folder(entry);
    if (!folder.starts_with('/') || access(folder.c_str(), X_OK) != 0) continue;
    kept.push_back(folder);
    Show(folder);
    // A virtual environment's interpreter lies in another installation.
    for (const std::string& bin :
         {RealPath(folder), std::string(DirectoryName(RealPath(folder + "/python3")))}) {
      const std::string prefix(DirectoryName(bin));
      if (IsInstallation(prefix) && !IsWithin(home, prefix) &&
          prefix != absl::StrCat(home, "/.local"))
        Show(prefix);
    }
  }
  search_path_ = absl::StrJoin(kept, ":");
}

absl::StatusOr<std::shared_ptr<const Sandbox>> Sandbox::Create(
    const std::vector<std::string>& environment, const std::vector<std::string>& toolchains,
    const std::vector<std::string>& secrets) {
  std::shared_ptr<Sandbox> sandbox(new Sandbox);
  ASSIGN_OR_RETURN(const RuntimeFiles runtime, RuntimeFiles::Locate());
  sandbox->program_ = RealPath("/proc/self/exe");
  sandbox->helper_ = runtime.folder + "/lockstep-sandbox";
  Variables variables = ParseVariables(environment);
  const std::string home = RealPath(variables["HOME"]);
  // The temporary folders are hidden because they hold the files of other tasks.
  std::vector<std::string> hidden = {home, variables["TMPDIR"], "/tmp", "/var/tmp",
                                     variables["LOCKSTEP_TOKEN_FILE"]};
  hidden.insert(hidden.end(), secrets.begin(), secrets.end());
  for (const std::string& path : hidden) {
    if (!path.empty()) sandbox->view_.hidden.insert(RealPath(std::filesystem::absolute(path)));
  }

  for (const char* path : kSystemPaths) sandbox->Show(path);
  for (const std::string& path : FoldersOfLoadedLibraries()) sandbox->Show(path);
  for (const std::string& path : toolchains) {
    if (access(path.c_str(), F_OK) != 0) return FileError("find the toolchain", path);
    sandbox->Show(path);
  }
  sandbox->Show(sandbox->program_);
  sandbox->Show(runtime.folder);
  sandbox->ShowSearchPath(variables["PATH"], home);
  sandbox->environment_ = {"PATH=" + sandbox->search_path_};
  for (const char* name : kFolderVariables) {
    if (!variables.contains(name)) continue;
    sandbox->environment_.push_back(absl::StrCat(name, "=", variables[name]));
    for (const std::string_view folder : absl::StrSplit(variables[name], ':'))
      sandbox->Show(std::string(folder));
  }
  sandbox->settings_ = BlobId(absl::StrCat(absl::StrJoin(sandbox->environment_, "\n"), "\n",
                                           absl::StrJoin(sandbox->view_.shown, "\n")));
  for (const char* name : kDeviceVariables) {
    if (variables.contains(name))
      sandbox->environment_.push_back(absl::StrCat(name, "=", variables[name]));
  }
  sandbox->problem_ = sandbox->TryOut().message();
  return sandbox;
}

absl::Status Sandbox::TryOut() const {
  ASSIGN_OR_RETURN(const std::unique_ptr<Scratch> scratch, Scratch::Create("/proc", getpid()));
  v1::Task task;
  task.mutable_limits()->set_memory_bytes(uint64_t{1} << 30);
  task.mutable_limits()->set_processes(100);
  task.mutable_limits()->set_output_bytes(1 << 20);
  ASSIGN_OR_RETURN(const Launch launch, Prepare(scratch->path() + "/root", task, "--version"));
  const absl::Status tried = CaptureOutput(launch.command, launch.environment).status();
  std::string_view reason = tried.message();
  if (const size_t colon = reason.find("failed: "); colon != std::string::npos)
    reason.remove_prefix(colon + 8);
  return {tried.code(), reason};
}

bool Sandbox::HasToolchainOf(const v1::CompileResult& result) const {
  return result.toolchain_settings() == settings_ &&
         std::ranges::all_of(result.toolchain(), [&](const v1::File& file) {
           // Test only paths that the sandbox shows, so that a forged entry cannot probe other
           // files of this machine.
           const bool is_absent = file.kind() == v1::File::ABSENT;
           return view_.Shows(is_absent ? file.path() : AbsolutePath(file.path(), "/")) &&
                  Holds(file);
         });
}

absl::StatusOr<Sandbox::Launch> Sandbox::Prepare(const std::string& root, const v1::Task& task,
                                                 const std::string& argument) const {
  RETURN_IF_ERROR(MakeDirectories(root));
  Launch launch{{program_, argument}, environment_};
  if (!problem_.empty()) {
    const std::string own = absl::StrCat(DirectoryName(root), "/own");
    RETURN_IF_ERROR(MakeDirectories(own));
    launch.environment.insert(launch.environment.end(), {"HOME=" + own, "TMPDIR=" + own});
    return launch;
  }
  launch.environment.insert(launch.environment.end(),
                            {absl::StrCat("HOME=", kHome), "USER=nobody", "TMPDIR=/tmp"});

  HostView view = view_;
  view.hidden.insert(task.compile().own_folders().begin(), task.compile().own_folders().end());
  if (!task.request().root().empty()) view.hidden.insert(task.request().root());
  if (std::ranges::count(task.request().needs(), "gpu") != 0) {
    for (const std::string& name : ListDirectory("/dev").value_or(std::vector<std::string>())) {
      if (name.starts_with("nvidia") || name == "kfd" || name == "dri")
        view.shown.insert("/dev/" + name);
    }
  }
  RETURN_IF_ERROR(MakeOwnFolders(root));
  ASSIGN_OR_RETURN(const std::vector<std::string> mounts, AddMountPoints(root, view));
  const v1::Limits& limits = task.limits();
  launch.command = {helper_, root, absl::StrCat(limits.memory_bytes()),
                    absl::StrCat(limits.processes()), absl::StrCat(limits.output_bytes())};
  launch.command.insert(launch.command.end(), mounts.begin(), mounts.end());
  launch.command.insert(launch.command.end(), {"--", program_, argument});
  return launch;
}

}  // namespace lockstep::server
