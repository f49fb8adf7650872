#include "compiler_core/binary/kernels.h"

#include <elf.h>

#include "absl/strings/match.h"
#include "compiler_core/binary/decode.h"
#include "compiler_core/binary/filter.h"

namespace lockstep::engine::binary {
namespace {

// A quick search for magic numbers, which saves starting the helper for most files.
bool MayHoldGpuCode(std::string_view bytes) {
  if (bytes.starts_with(ELFMAG)) {
    const uint64_t machine = NumberAt(bytes, offsetof(Elf64_Ehdr, e_machine), 2);
    if (machine == EM_CUDA || machine == EM_AMDGPU) return true;
  }
  return absl::StrContains(bytes, "\x50\xed\x55\xba") || bytes.starts_with("CCOB") ||
         absl::StrContains(bytes, "__CLANG_OFFLOAD_BUNDLE__") ||
         absl::StrContains(bytes, ".hip_fatbin") || absl::StrContains(bytes, "\n.target sm_");
}

}  // namespace

absl::StatusOr<v1::Target> ReadKernels(std::string_view bytes, const DifferenceOptions& options) {
  v1::Target code;
  if (absl::StrContains(bytes, "\t.amdgcn_target ") && !absl::StrContains(bytes, '\0'))
    return absl::UnimplementedError("it is AMD assembly, and no code object");
  if (!MayHoldGpuCode(bytes)) return code;
  const std::optional<std::string> answer =
      RunFilter({options.runtime_folder + "/lockstep-describe", "--kernels"}, {bytes},
                options.search_path, options.time_limit);
  if (!answer || !code.ParseFromString(*answer))
    return absl::DataLossError("it is malformed, or reading it took too long");
  if (!code.summary().empty()) return absl::FailedPreconditionError(code.summary());
  return code;
}

}  // namespace lockstep::engine::binary
