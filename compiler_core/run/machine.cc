#include "compiler_core/run/machine.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <map>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/trace/wire.h"
#include "re2/re2.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#endif

namespace lockstep::engine {
namespace {

// With more CPUs than this, a build that is shown only one would take too much longer.
constexpr uint32_t kFewCpus = 4;
constexpr uint32_t kFirstOtherUser = 20'000;

// The value for Control::Machine::processor, or zero if no older processor can be shown.
uint32_t OlderProcessorNumber() {
#ifdef __x86_64__
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  // This call allows the instruction, as it is already, and fails if it could not be trapped.
  if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1) != 0 ||
      __get_cpuid_count(7, 0, &a, &b, &c, &d) == 0)
    return 0;
  // Each feature came with the generation after the older processor.
  if (__builtin_cpu_is("intel") && (b & bit_CLFLUSHOPT) != 0) return 1;
  if (__builtin_cpu_is("amd") && (b & bit_CLWB) != 0) return 2;
#endif
  return 0;
}

uint32_t CpusFor(uint64_t value) {
  if (value <= kCallersValue) return 0;
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const auto real = static_cast<uint32_t>(CPU_COUNT(&allowed));
  if (real <= 1) return 2;
  return value == kOneCpu || real <= kFewCpus ? 1 : real - real / 4;
}

std::string CpuInfo(const Control::Machine& machine) {
  std::vector<std::string> blocks =
      absl::StrSplit(ReadFile("/proc/cpuinfo").value_or(""), "\n\n", absl::SkipWhitespace());
  if (machine.cpus != 0 && !blocks.empty()) blocks.resize(machine.cpus, std::string(blocks[0]));
  std::string text;
  for (size_t number = 0; std::string& block : blocks) {
    const auto set = [&](std::string_view key, const auto& value) {
      RE2::Replace(&block, absl::StrCat("(?m)^(", key, "\t*: ).*"), absl::StrCat("\\1", value));
    };
    set("processor", number++);
    if (machine.processor != 0) {
      const OlderProcessor& older = kOlderProcessors[machine.processor - 1];
      set("model name", older.name.data());
      set("cpu family", (older.signature >> 8 & 0xf) + (older.signature >> 20 & 0xff));
      set("model", (older.signature >> 4 & 0xf) + (older.signature >> 12 & 0xf0));
      static const LazyRE2 kNewer = {
          R"( (avx512\w*|avx_\w+|avx10\w*|amx\w+|apx\w*|vaes|vpclmulqdq|gfni|clwb|rdpid|movdir\w+)\b)"};
      RE2::GlobalReplace(&block, *kNewer, "");
      if (!older.is_amd) absl::StrReplaceAll({{" sha_ni", ""}, {" clflushopt", ""}}, &block);
    }
    absl::StrAppend(&text, block, "\n\n");
  }
  return text;
}

std::string MemoryInfo(uint32_t percent) {
  static const LazyRE2 kSize = {R"((Mem\w+:|Cached:|Buffers:) +(\d+) kB)"};
  std::string text;
  const std::string real = ReadFile("/proc/meminfo").value_or("");
  for (const std::string_view line : absl::StrSplit(real, '\n', absl::SkipEmpty())) {
    std::string name;
    uint64_t size = 0;
    absl::StrAppend(&text,
                    RE2::FullMatch(line, *kSize, &name, &size)
                        ? absl::StrFormat("%-15s %8d kB", name, size / 100 * percent)
                        : std::string(line),
                    "\n");
  }
  return text;
}

}  // namespace

std::string WhyInvariable(Dimension dimension) {
  return dimension == Dimension::kCpuModel && OlderProcessorNumber() == 0
             ? "that takes an x86-64 processor from Skylake or Zen 2 on, which can trap CPUID"
             : "";
}

Control::Machine MachineFor(const Conditions& conditions, const Dimensions& spared) {
  using enum Dimension;
  Control::Machine machine{.cpus = CpusFor(conditions[kCpuCount])};
  if (conditions[kCpuModel] > kCallersValue && !spared.contains(kCpuModel))
    machine.processor = OlderProcessorNumber();
  if (const uint64_t value = conditions[kMemorySize]; value > kCallersValue)
    machine.memory_percent = 100 - std::min<uint64_t>(value, 75);
  if (conditions[kInode] > kCallersValue) machine.inodes = conditions[kInode];
  if (const uint64_t value = conditions[kEnvironment];
      IsOtherAccount(value) && !spared.contains(kEnvironment)) {
    machine.user = kFirstOtherUser + Mix(value, 1) % 10'000;
    machine.real_user = geteuid();
    machine.real_group = getegid();
    utsname system{};
    uname(&system);
    absl::StrFormat("%.56s-%d", system.release, machine.user % 1000)
        .copy(machine.kernel_release, sizeof machine.kernel_release - 1);
  }
  return machine;
}

absl::Status WriteMachineFiles(const std::string& run_folder, Control& control) {
  Control::Machine& machine = control.machine;
  std::map<std::string_view, std::string> files;
  if (machine.cpus != 0 || machine.processor != 0) files["/proc/cpuinfo"] = CpuInfo(machine);
  if (machine.cpus != 0) {
    files["/sys/devices/system/cpu/online"] =
        machine.cpus == 1 ? "0\n" : absl::StrCat("0-", machine.cpus - 1, "\n");
  }
  if (machine.memory_percent != 0) files["/proc/meminfo"] = MemoryInfo(machine.memory_percent);
  if (const std::string release = machine.kernel_release; !release.empty()) {
    utsname system{};
    uname(&system);
    files["/proc/sys/kernel/osrelease"] = release + "\n";
    files["/proc/version"] =
        absl::StrReplaceAll(ReadFile("/proc/version").value_or(""), {{system.release, release}});
  }
  if (const std::string name = control.host_name; !name.empty())
    files["/proc/sys/kernel/hostname"] = name + "\n";
  if (files.empty()) return absl::OkStatus();
  machine.has_files = 1;
  const std::string folder = absl::StrCat(run_folder, "/", wire::kMachineFolder);
  RETURN_IF_ERROR(MakeDirectories(folder));
  for (const auto& [path, content] : files)
    RETURN_IF_ERROR(WriteFile(absl::StrCat(folder, "/", HashOfName(path)), content));
  return absl::OkStatus();
}

}  // namespace lockstep::engine
