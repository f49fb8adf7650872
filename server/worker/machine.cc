#include "server/worker/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "proto/files.h"
#include "re2/re2.h"

namespace lockstep::server {
namespace {

constexpr size_t kShownOfFingerprint = 12;

void AddToolchains(const std::string& search_path, v1::Worker& worker) {
  const Patterns compilers = Collect(&Manifest::listed_programs);
  for (const std::string_view folder : absl::StrSplit(search_path, ':')) {
    for (const std::string& name :
         ListDirectory(std::string(folder)).value_or(std::vector<std::string>())) {
      if (!IsAnyTool(compilers, name) || worker.toolchains().contains(name)) continue;
      const std::string path = FindProgram(name, folder);
      if (!path.empty())
        (*worker.mutable_toolchains())[name] =
            ValidUtf8(absl::StrCat(path, " ", Fingerprint(path).substr(0, kShownOfFingerprint)));
    }
  }
}

// Containers may show the devices and not the driver's description of them.
void AddGpus(v1::Worker& worker) {
  std::string model = "NVIDIA";
  const std::string folder = "/proc/driver/nvidia/gpus/";
  for (const std::string& name : ListDirectory(folder).value_or(std::vector<std::string>()))
    RE2::PartialMatch(ReadFile(folder + name + "/information").value_or(""), R"(Model:\s*(.*))",
                      &model);
  for (const std::string& name : ListDirectory("/dev").value_or(std::vector<std::string>())) {
    if (access(("/dev/" + name).c_str(), R_OK | W_OK) != 0) continue;
    if (RE2::FullMatch(name, R"(nvidia\d+)")) worker.add_gpus(ValidUtf8(model));
    if (name == "kfd") worker.add_gpus("AMD");
  }
}

}  // namespace

v1::Worker DescribeMachine(const Sandbox& sandbox) {
  utsname system{};
  uname(&system);
  v1::Worker worker;
  worker.set_host(ValidUtf8(system.nodename));
  worker.set_architecture(system.machine);
  worker.set_no_sandbox(ValidUtf8(sandbox.problem()));
  AddToolchains(sandbox.search_path(), worker);
  AddGpus(worker);
  return worker;
}

}  // namespace lockstep::server
