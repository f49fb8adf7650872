#include "compiler_core/probes/tap/tap.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

namespace lockstep::engine {

namespace {

std::vector<Tap>& Taps() {
  static std::vector<Tap> taps;
  return taps;
}

}  // namespace

bool RegisterTap(Tap tap) noexcept {
  Taps().push_back(tap);
  return true;
}

void TryRegisteredTaps(const TapCall& call) {
  for (const Tap tap : Taps()) tap(call);
}

void TapCall::Execute(const std::vector<std::string>& with_arguments) const {
  std::vector<char*> pointers;
  pointers.reserve(with_arguments.size() + 1);
  for (const std::string& argument : with_arguments) {
    pointers.push_back(const_cast<char*>(argument.c_str()));
  }
  pointers.push_back(nullptr);
  execvp(program.c_str(), pointers.data());
  const int error = errno;
  fprintf(stderr, "%s: %s\n", program.c_str(), strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

}  // namespace lockstep::engine
