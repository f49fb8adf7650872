#include "client/transport/variables.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/secrets.h"
#include "catalog/catalog.h"
#include "proto/masking.h"

namespace lockstep::client {
namespace {

// The variables that are sent by default. Each probe adds its own, under `variables.send`.
constexpr auto kSent = std::to_array<const char*>({"LANG",
                                                   "LANGUAGE",
                                                   "LC_*",
                                                   "TZ",
                                                   "SOURCE_DATE_EPOCH",
                                                   "CC",
                                                   "CXX",
                                                   "FC",
                                                   "CUDACXX",
                                                   "CUDAHOSTCXX",
                                                   "CFLAGS",
                                                   "CXXFLAGS",
                                                   "CPPFLAGS",
                                                   "FFLAGS",
                                                   "LDFLAGS",
                                                   "CUDAFLAGS",
                                                   "CUDAARCHS",
                                                   "CPATH",
                                                   "C_INCLUDE_PATH",
                                                   "CPLUS_INCLUDE_PATH",
                                                   "LIBRARY_PATH",
                                                   "OMP_NUM_THREADS",
                                                   kProbePathVariable});
// These change from one call to the next.
constexpr std::array kVolatile = {
    "_",         "OLDPWD",        "SHLVL",           "MAKEFLAGS", "MFLAGS",
    "MAKELEVEL", "MAKE_TERM*",    "NINJA_*",         "SSH_*",     "TMUX*",
    "WINDOWID",  "XDG_SESSION_*", "LOCKSTEP_TOKEN*", "SLURM*",    "PMI_*",
    "PMIX_*",    "OMPI_COMM_*",   "OMPI_MCA_*"};

// The dynamic linker, libc and shells can read these without a call that the launcher sees. PATH
// and the temporary folders are compared by their effect only on a server.
constexpr std::array kAlwaysKeyed = {"LD_*",       "GLIBC_*",
                                     "MALLOC_*",   "LANG",
                                     "LANGUAGE",   "LC_*",
                                     "LOCPATH",    "TZ",
                                     "TZDIR",      "DATEMSK",
                                     "NLSPATH",    "OUTPUT_CHARSET",
                                     "GCONV_PATH", "POSIXLY_CORRECT",
                                     "PATH",       "PWD",
                                     "TMP*",       "TEMP*",
                                     "HOME",       "LOCKSTEP_ISOLATION",
                                     "IFS",        "PS4",
                                     "ENV",        "BASH_*",
                                     "GLOBIGNORE", kProbePathVariable};

bool IsAmong(const std::string& variable, const auto& patterns) {
  const std::string name = variable.substr(0, variable.find('='));
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

}  // namespace

std::vector<std::string> TravellingVariables(std::span<const std::string> environment,
                                             std::span<const std::string> named) {
  std::vector<std::string> kept;
  std::ranges::copy_if(environment, std::back_inserter(kept), [&](const std::string& variable) {
    const std::string name = variable.substr(0, variable.find('='));
    const bool travels = IsAmong(variable, kSent) || AnyProbeLists(&Manifest::sent_variables, name);
    return (travels && !IsSecretName(name)) || std::ranges::count(named, name) != 0;
  });
  return kept;
}

void KeepTravellingVariables(std::span<const std::string> named, v1::CheckRequest& request) {
  const std::vector<std::string> all(request.environment().begin(), request.environment().end());
  std::vector<std::string> sent = TravellingVariables(all, named);
  // The server can mask a secret in the command, or in CFLAGS, only if it gets the variable too.
  const std::string text = absl::StrCat(CommandText(request), "\n", absl::StrJoin(sent, "\n"));
  for (std::string& variable : Secrets(all).VariablesIn(text)) {
    if (std::ranges::count(sent, variable) == 0) sent.push_back(std::move(variable));
  }
  request.mutable_environment()->Assign(sent.begin(), sent.end());
}

bool IsVolatileVariable(const std::string& variable) { return IsAmong(variable, kVolatile); }

std::span<const char* const> AlwaysKeyedNames() { return kAlwaysKeyed; }

bool IsAlwaysKeyed(const std::string& variable) { return IsAmong(variable, kAlwaysKeyed); }

}  // namespace lockstep::client
