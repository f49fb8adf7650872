#include "compiler_core/run/persona.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace lockstep::engine {
namespace {

// Sets LANG and not LC_ALL, which would override the categories that the command sets itself.
void ApplyLocale(uint64_t value, const OtherLocale& other, Variables& variables) {
  std::erase_if(variables, [](const auto& entry) {
    return entry.first.starts_with("LC_") || entry.first == "LANGUAGE";
  });
  variables["LANG"] = value % 2 == 1 && !other.name.empty() ? other.name : "C.UTF-8";
  if (IsTurkish(value) && !other.turkish.empty()) variables["LANG"] = other.turkish;
  if (!other.search_path.empty()) variables["LOCPATH"] = other.search_path;
  // The time zones of the first two runs lie 25 hours apart, so their dates differ at any time of
  // day.
  const int east = value < 4 ? (value == 2 ? -11 : 14) : static_cast<int>(value / 2 % 26) - 11;
  variables["TZ"] = absl::StrFormat("<%+03d>%+03d", east, -east);
}

// The SDK gives this to probes, for a cache folder that is named after the user.
constexpr char kCallersNameVariable[] = "LOCKSTEP_CALLER";

std::string CallersName(const Variables& variables) {
  for (const char* name : {"LOGNAME", "USER"}) {
    if (variables.contains(name)) return variables.at(name);
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer{};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : absl::StrCat("uid_", getuid());
}

}  // namespace

Persona ApplyConditions(const Conditions& conditions, const OtherLocale& other_locale,
                        unsigned callers_umask, Variables& variables) {
  if (const uint64_t seed = conditions[Dimension::kHashSeed]; seed != kSystemValue) {
    variables["PYTHONHASHSEED"] = absl::StrCat(seed);
    variables.emplace("PERL_HASH_SEED", absl::StrFormat("%016x", Mix(seed, 0)));
  }
  if (const uint64_t locale = conditions[Dimension::kLocale]; locale > kCallersValue) {
    ApplyLocale(locale, other_locale, variables);
  }
  const uint64_t value = conditions[Dimension::kEnvironment];
  if (value <= kCallersValue) return {.umask = callers_umask};

  const std::string tag = absl::StrFormat("%06x", Mix(value, 0) >> 40);
  Persona persona{"host-" + tag, "u" + tag, value % 2 == 0 ? 022U : 002U};
  variables[kCallersNameVariable] = CallersName(variables);
  variables["HOSTNAME"] = persona.host_name;
  variables["USER"] = variables["LOGNAME"] = persona.user_name;
  variables["LOCKSTEP_UNRELATED"] = tag;
  return persona;
}

}  // namespace lockstep::engine
