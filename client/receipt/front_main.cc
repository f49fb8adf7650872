// PREFIX/bin/lockstep: redeems a receipt, or else becomes PREFIX/lib/lockstep/lockstep.

#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

#include "client/receipt/receipt.h"

namespace {

std::string Variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

// Where the main program would have its database. A wrong guess only finds no receipt.
std::string GuessDatabase(char** words) {
  for (; *words != nullptr && std::string_view(*words) != "--"; ++words) {
    const std::string_view word = *words;
    if (word.starts_with("--db=")) return std::string(word.substr(word.find('=') + 1));
    if (word == "--db" && words[1] != nullptr) return words[1];
  }
  if (std::string named = Variable("LOCKSTEP_DB"); !named.empty()) return named;
  const std::string state = Variable("XDG_STATE_HOME");
  return (state.starts_with('/') ? state : Variable("HOME") + "/.local/state") +
         "/lockstep/lockstep.db";
}

}  // namespace

int main(int argc, char** argv) {
  namespace client = lockstep::client;
  if (argc > 1 && std::string_view(argv[1]) == "compile" &&
      client::Redeem(client::ReceiptOfCall(GuessDatabase(argv))))
    return 0;

  char self[PATH_MAX] = "";
  std::string program = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? self : "";
  for (int level = 0; level < 2; ++level) program = program.substr(0, program.rfind('/'));
  program += "/lib/lockstep/lockstep";
  execv(program.c_str(), argv);
  perror(("lockstep: cannot find Lockstep's own file " + program).c_str());
  return 2;
}
