#include "client/transport/variables.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/secrets.h"
#include "catalog/catalog.h"

namespace lockstep::client {
namespace {

// The probes name further ones.
constexpr auto kTravelling = std::to_array<const char*>({"LANG",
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
constexpr std::array kFleeting = {
    "_",         "OLDPWD",        "SHLVL",           "MAKEFLAGS", "MFLAGS",
    "MAKELEVEL", "MAKE_TERM*",    "NINJA_*",         "SSH_*",     "TMUX*",
    "WINDOWID",  "XDG_SESSION_*", "LOCKSTEP_TOKEN*", "SLURM*",    "PMI_*",
    "PMIX_*",    "OMPI_COMM_*",   "OMPI_MCA_*"};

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
    const bool travels =
        IsAmong(variable, kTravelling) || AnyProbeLists(&Manifest::sent_variables, name);
    return (travels && !IsSecretName(name)) || std::ranges::count(named, name) != 0;
  });
  return kept;
}

bool IsFleetingVariable(const std::string& variable) { return IsAmong(variable, kFleeting); }

}  // namespace lockstep::client
