#include "compiler_core/run/supervisor/stragglers.h"

#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iterator>
#include <set>
#include <sstream>
#include <string>
#include <thread>

#include "compiler_core/run/supervisor/plan.h"
#include "compiler_core/run/supervisor/process_table.h"
#include "compiler_core/run/supervisor/system.h"

namespace lockstep::engine::supervisor {
namespace {

using std::chrono_literals::operator""ms;

bool Lists(const auto& slots, int process) {
  return std::ranges::any_of(slots, [&](const auto& slot) { return slot == process; });
}

// The inodes of the sockets that listen, from the kernel's tables. A row's fourth field is the
// state of a TCP socket and the flags of a Unix socket.
std::set<std::string> ListeningSockets() {
  std::set<std::string> inodes;
  for (const std::string table : {"tcp", "tcp6", "unix"}) {
    const size_t inode = table == "unix" ? 6 : 9;
    std::istringstream rows(ReadWhole("/proc/self/net/" + table));
    for (std::string row; std::getline(rows, row);) {
      std::istringstream words(row);
      const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
      if (fields.size() > inode && (fields[3] == "0A" || fields[3] == "00010000"))
        inodes.insert("socket:[" + fields[inode] + "]");
    }
  }
  return inodes;
}

bool Listens(const std::string& folder) {
  const std::set<std::string> listening = ListeningSockets();
  return std::ranges::any_of(NumberedEntries(folder + "/fd"), [&](int fd) {
    std::error_code error;
    return listening.contains(
        std::filesystem::read_symlink(folder + "/fd/" + std::to_string(fd), error));
  });
}

std::string NameOf(const std::string& folder) {
  const std::string name = ReadWhole(folder + "/comm");
  return name.substr(0, name.find('\n'));
}

// An idle server that listens on a socket has finished its work. `sleep` writes nothing, and a
// script that waits for it is reported separately.
bool MayYetWrite(int process, const ProcessState& state, const Control& control) {
  const std::string folder = "/proc/" + std::to_string(process);
  if (state.ended || NameOf(folder) == "sleep") return false;
  return state.busy || Lists(control.waiting, process) || !Listens(folder);
}

}  // namespace

void AwaitStragglers(const Control& control) {
  ProcessTable table;
  const auto deadline = std::chrono::steady_clock::now() + 2000ms;
  const auto is_unfinished = [&](const auto& entry) {
    return Lists(control.sleeping, entry.first) || MayYetWrite(entry.first, entry.second, control);
  };
  for (int quiet = 0; quiet < 3 && std::chrono::steady_clock::now() < deadline;) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    if (waitpid(-1, nullptr, WNOHANG) < 0) return;
    quiet = std::ranges::any_of(table.Scan(), is_unfinished) ? 0 : quiet + 1;
    std::this_thread::sleep_for(2ms);
  }
  for (const auto& [process, state] : table.Scan()) {
    if (MayYetWrite(process, state, control))
      Report(report::kKilled, NameOf("/proc/" + std::to_string(process)));
  }
}

}  // namespace lockstep::engine::supervisor
