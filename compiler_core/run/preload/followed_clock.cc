#include "compiler_core/run/preload/followed_clock.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>
#include <span>

#include "compiler_core/run/preload/clock.h"
#include "compiler_core/run/preload/followed_state.h"

namespace lockstep::engine::preload {

#ifdef __x86_64__

namespace {

using Stub = std::array<uint8_t, 128>;

// Offsets in the stub of clock_gettime, for each of the two clocks.
struct ClockPath {
  // The id of the clock that takes this path, once it is released.
  size_t released;
  size_t end_of_call;
  // How far the clock is ahead: in seconds for the wall clock, and in nanoseconds for the other.
  size_t lead;
};
constexpr ClockPath kWallPath = {2, 29, 33};
constexpr ClockPath kMonotonicPath = {7, 49, 88};

// `distance` is from the stub to the original function.
Stub ClockStub(int32_t distance, bool traps_cycles) {
  const uint8_t monotonic = traps_cycles ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
  const uint8_t wall = traps_cycles ? CLOCK_REALTIME_COARSE : CLOCK_REALTIME;
  constexpr uint8_t kNoClock = 0x7f;
  // clang-format off
  Stub stub = {
      0x83, 0xff, kNoClock, 0x74, 13,            // If edi is the released wall clock, go to 1.
      0x83, 0xff, kNoClock, 0x74, 28,            // If edi is the released monotonic clock, go to 2.
      0xb8, SYS_clock_gettime, 0, 0, 0,          // mov eax, SYS_clock_gettime
      0x0f, 0x05, 0xc3,                          // syscall; ret
      0x56, 0xbf, wall, 0, 0, 0,                 // 1: push rsi; mov edi, wall
      0xe8, 0, 0, 0, 0,                          // call original
      0x5e, 0x48, 0x81, 0x06, 0, 0, 0, 0, 0xc3,  // pop rsi; add qword [rsi], lead; ret
      0x56, 0xbf, monotonic, 0, 0, 0,            // 2: push rsi; mov edi, monotonic
      0xe8, 0, 0, 0, 0,                          // call original
      0x5e, 0x48, 0x8b, 0x05, 31, 0, 0, 0,       // pop rsi; mov rax, [lead]
      0x48, 0x03, 0x46, 0x08, 0x31, 0xd2,        // add rax, [rsi + 8]; xor edx, edx
      0xb9, 0x00, 0xca, 0x9a, 0x3b,              // mov ecx, 1000000000
      0x48, 0xf7, 0xf1, 0x48, 0x01, 0x06,        // div rcx; add [rsi], rax
      0x48, 0x89, 0x56, 0x08, 0x31, 0xc0, 0xc3}; // mov [rsi + 8], rdx; xor eax, eax; ret
  // clang-format on
  for (const ClockPath& path : {kMonotonicPath, kWallPath}) {
    const auto rest = static_cast<int32_t>(distance - path.end_of_call);
    memcpy(&stub[path.end_of_call - sizeof rest], &rest, sizeof rest);
  }
  return stub;
}

// The stubs take the place of the section headers, which nothing reads at run time.
constexpr std::array<std::string_view, 4> kReplaced = {"clock_gettime", "gettimeofday", "time",
                                                       "getrandom"};
constexpr std::array<Stub, 4> kStubs = {{
    {},
    {0xb8, SYS_gettimeofday, 0, 0, 0, 0x0f, 0x05, 0xc3},
    {0xb8, SYS_time, 0, 0, 0, 0x0f, 0x05, 0xc3},
    {0x48, 0xc7, 0xc0, 256 - ENOSYS, 0xff, 0xff, 0xff, 0xc3},  // mov rax, -ENOSYS; ret
}};

// Every process has the same vDSO, so the follower reads its own.
const char* OwnImage() { return reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR)); }
const Elf64_Ehdr& OwnHeader() { return *reinterpret_cast<const Elf64_Ehdr*>(OwnImage()); }

// Unlike Memory::Write, this also changes what the program itself may only read.
template <typename T>
bool Overwrite(const Vdso& vdso, uint64_t offset, const T& value) {
  const long memory = vdso.address != 0 ? OpenOfThread(vdso.thread, "mem", O_WRONLY) : -1;
  const long size = Raw(SYS_pwrite64, memory, &value, sizeof value, vdso.address + offset);
  Raw(SYS_close, memory);
  return size == sizeof value;
}

}  // namespace

void Vdso::SetMonotonicLead(int64_t lead) const {
  Overwrite(*this, OwnHeader().e_shoff + kMonotonicPath.lead, lead);
}

void Vdso::ReleaseMonotonicClock() const {
  Overwrite(*this, OwnHeader().e_shoff + kMonotonicPath.released, uint8_t{CLOCK_MONOTONIC});
}

void Vdso::ReleaseWallClock() const {
  const int64_t lead = Shared().clock == 0 ? 0 : ShownTime() - RealTime(CLOCK_REALTIME_COARSE);
  const auto seconds = static_cast<int32_t>((lead + kSecond - 1) / kSecond);
  if (Overwrite(*this, OwnHeader().e_shoff + kWallPath.lead, seconds))
    Overwrite(*this, OwnHeader().e_shoff + kWallPath.released, uint8_t{CLOCK_REALTIME});
}

bool Vdso::Edit(bool traps_cycles) const {
  const char* image = OwnImage();
  const Elf64_Ehdr& header = OwnHeader();
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff),
                           header.e_shnum);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || sections.size_bytes() < sizeof kStubs) return false;
  for (uint64_t at = table->sh_offset; at < table->sh_offset + table->sh_size;
       at += sizeof(Elf64_Sym)) {
    const auto& symbol = *reinterpret_cast<const Elf64_Sym*>(image + at);
    std::string_view name = image + sections[table->sh_link].sh_offset + symbol.st_name;
    if (name.starts_with("__vdso_")) name.remove_prefix(strlen("__vdso_"));
    const size_t index = std::ranges::find(kReplaced, name) - kReplaced.begin();
    if (index == kReplaced.size()) continue;
    const uint64_t place = header.e_shoff + index * sizeof(Stub);
    const Stub stub = index == 0
                          ? ClockStub(static_cast<int32_t>(symbol.st_value - place), traps_cycles)
                          : kStubs[index];
    if (!Overwrite(*this, place, stub) ||
        !Overwrite(*this, at + offsetof(Elf64_Sym, st_value), place))
      return false;
  }
  return true;
}

#else

bool Vdso::Edit(bool /*traps_cycles*/) const { return false; }
void Vdso::SetMonotonicLead(int64_t /*lead*/) const {}
void Vdso::ReleaseMonotonicClock() const {}
void Vdso::ReleaseWallClock() const {}

#endif

}  // namespace lockstep::engine::preload
