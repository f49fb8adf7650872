#include "compiler_core/run/exclusive_resource.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

// The drivers keep no record of a refused allocation, so the command's own words have to tell.
bool RanOutOfGpuMemory(const RunRecord& run) {
  static const LazyRE2 kComplaint = {
      R"((?i)(cuda|hip|gpu|device).{0,40}out.?of.?memory|cudaErrorMemoryAllocation|)"
      R"(_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED: Out of memory)",
      RE2::Latin1};
  return run.exit_code != 0 && RE2::PartialMatch(run.Printed(), *kComplaint);
}

}  // namespace

std::string ExclusiveResource(const SupervisorReport& report, const RunRecord& run) {
  if (!run.trace.bound.empty()) return run.trace.bound.begin()->Text();
  for (const SocketAddress& address : run.trace.called) {
    std::error_code error;
    if (address.name.starts_with('/') && std::filesystem::is_fifo(address.name, error))
      return absl::StrCat("the named pipe ", address.name);
  }
  return RanOutOfGpuMemory(run) ? "much of the GPU's memory" : report.bound;
}

}  // namespace lockstep::engine
