// lockstep-jit PTX CUBIN
//
// Has NVIDIA's driver compile the file PTX for this machine's first GPU, and writes the result to
// CUBIN. The driver's JIT compiler produces other machine code than ptxas, so it is checked
// separately. If there is no GPU, or the PTX is for a later GPU or driver, the program writes
// nothing, sends a note and succeeds.

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "compiler_core/trace/message.h"
#include "compiler_core/trace/raw_file.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

// These values are copied from cuda.h, so that building Lockstep needs no CUDA toolkit.
constexpr int kInputPtx = 1;
constexpr int kMajorCapability = 75;
constexpr int kMinorCapability = 76;
constexpr int kUnsupportedPtxVersion = 222;

int Skip(const std::string& why) {
  if (const char* run = getenv(wire::kRunVariable))
    SendReport(run, {"note", {{"text", "the driver's JIT did not run: " + why}}});
  return 0;
}

template <typename... Arguments>
int Call(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function != nullptr ? function(arguments...) : -1;
}

int Jit(const char* ptx_path, const char* cubin_path) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  int device = 0;
  int major = 0;
  int minor = 0;
  void* context = nullptr;
  if (driver == nullptr || Call(driver, "cuInit", 0U) != 0 ||
      Call(driver, "cuDeviceGet", &device, 0) != 0 ||
      Call(driver, "cuDeviceGetAttribute", &major, kMajorCapability, device) != 0 ||
      Call(driver, "cuDeviceGetAttribute", &minor, kMinorCapability, device) != 0 ||
      Call(driver, "cuDevicePrimaryCtxRetain", &context, device) != 0 ||
      Call(driver, "cuCtxSetCurrent", context) != 0) {
    return Skip("it found no GPU that it may use");
  }
  const std::string ptx = ReadRaw(ptx_path).value_or("");
  constexpr std::string_view kTarget = "\n.target sm_";
  const size_t at = ptx.find(kTarget);
  char* suffix = nullptr;
  const int64_t wanted =
      at != std::string::npos ? strtol(&ptx[at + kTarget.size()], &suffix, 10) : 0;
  const int own = 10 * major + minor;
  // Code for a target with a suffix, such as "sm_90a", is only tried on exactly that architecture.
  if (wanted > own || (wanted != own && suffix != nullptr && (*suffix == 'a' || *suffix == 'f')))
    return Skip("this GPU is an sm_" + std::to_string(own));

  void* link = nullptr;
  void* cubin = nullptr;
  size_t size = 0;
  int result = Call(driver, "cuLinkCreate_v2", 0U, nullptr, nullptr, &link);
  if (result == 0)
    result = Call(driver, "cuLinkAddFile_v2", link, kInputPtx, ptx_path, 0U, nullptr, nullptr);
  if (result == 0) result = Call(driver, "cuLinkComplete", link, &cubin, &size);
  if (result == kUnsupportedPtxVersion) return Skip("the PTX is newer than the driver");
  if (result != 0) {
    fprintf(stderr, "the driver refused %s, with CUresult %d\n", ptx_path, result);
    return 1;
  }
  FILE* file = fopen(cubin_path, "we");
  if (file == nullptr) return 1;
  const bool written = fwrite(cubin, 1, size, file) == size;
  return fclose(file) == 0 && written ? 0 : 1;
}

}  // namespace
}  // namespace lockstep::engine

int main(int count, char** arguments) {
  return count == 3 ? lockstep::engine::Jit(arguments[1], arguments[2]) : 2;
}
