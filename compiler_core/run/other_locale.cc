#include "compiler_core/run/other_locale.h"

#include <algorithm>
#include <array>
#include <clocale>
#include <cwctype>
#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/subprocess.h"
#include "compiler_core/run/persona.h"

namespace lockstep::engine {
namespace {

constexpr char kSystemLocales[] = "/usr/lib/locale";

bool IsSurrogate(int code) { return code >= 0xd800 && code < 0xe000; }

std::string CharacterMap() {
  std::string map = "<code_set_name> UTF-8\n<mb_cur_min> 1\n<mb_cur_max> 6\nCHARMAP\n";
  absl::StrAppend(&map, "<U0000>..<U007F> \\x00\n");
  for (int code = 0x80; code < 0x10000; code += 64) {
    if (IsSurrogate(code)) continue;
    const std::string lead = code < 0x800 ? absl::StrFormat("\\x%02x", 0xc0 | code >> 6)
                                          : absl::StrFormat("\\x%02x\\x%02x", 0xe0 | code >> 12,
                                                            0x80 | (code >> 6 & 63));
    absl::StrAppendFormat(&map, "<U%04X>..<U%04X> %s\\x80\n", code, code + 63, lead);
  }
  return map + "END CHARMAP\n";
}

// The source of a locale with a decimal comma, which sorts as most European ones do: punctuation,
// then digits, then aAbB and so on.
std::string Definition() {
  std::string text = "LC_COLLATE\norder_start forward\n";
  const auto add = [&](int code) { absl::StrAppendFormat(&text, "<U%04X>\n", code); };
  for (int code = 0; code < 0x80; ++code) {
    if (!absl::ascii_isalnum(code)) add(code);
  }
  for (int code = '0'; code <= '9'; ++code) add(code);
  for (int letter = 0; letter < 26; ++letter) {
    add('a' + letter);
    add('A' + letter);
  }
  for (int code = 0x80; code < 0x10000; ++code) {
    if (!IsSurrogate(code)) add(code);
  }
  return text +
         "UNDEFINED\norder_end\nEND LC_COLLATE\n"
         "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"<U002E>\"\ngrouping 3;3\n"
         "END LC_NUMERIC\n";
}

// The source of Turkish rules of case, which pair "i" with a dotted capital, and "I" with a dotless
// letter. All else is as in `usual`.
std::string TurkishCase(locale_t usual) {
  std::string text = "LC_CTYPE\n";
  for (const char* name :
       {"upper", "lower", "alpha", "space", "cntrl", "punct", "graph", "print"}) {
    const wctype_t kind = wctype_l(name, usual);
    const auto has = [&](int code) { return code < 0x10000 && iswctype_l(code, kind, usual) != 0; };
    std::vector<std::string> ranges;
    for (int code = 0; code < 0x10000; ++code) {
      const int first = code;
      while (has(code)) ++code;
      if (code == first + 1) ranges.push_back(absl::StrFormat("<U%04X>", first));
      if (code > first + 1) ranges.push_back(absl::StrFormat("<U%04X>..<U%04X>", first, code - 1));
    }
    absl::StrAppend(&text, name, " ", absl::StrJoin(ranges, ";"), "\n");
  }
  for (const bool upward : {true, false}) {
    std::vector<std::string> pairs;
    for (wint_t code = 0; code < 0x10000; ++code) {
      wint_t other = upward ? towupper_l(code, usual) : towlower_l(code, usual);
      if (code == (upward ? U'i' : U'I')) other = upward ? 0x130 : 0x131;
      if (other != code && other < 0x10000)
        pairs.push_back(absl::StrFormat("(<U%04X>,<U%04X>)", code, other));
    }
    absl::StrAppend(&text, upward ? "toupper " : "tolower ", absl::StrJoin(pairs, ";"), "\n");
  }
  return text + "END LC_CTYPE\n";
}

bool IsInstalled(const char* name) {
  locale_t installed = newlocale(LC_ALL_MASK, name, nullptr);
  if (installed != nullptr) freelocale(installed);
  return installed != nullptr;
}

// Makes the locale `name` in `folder`: a copy of C.UTF-8, with `categories` from `compiled`.
bool Assemble(const std::string& folder, const std::string& name, const std::string& compiled,
              std::initializer_list<const char*> categories) {
  namespace fs = std::filesystem;
  const fs::path target = fs::path(folder) / name;
  std::error_code error;
  fs::copy(fs::path(kSystemLocales) / "C.utf8", target, fs::copy_options::recursive, error);
  for (const char* category : categories) {
    if (!error)
      fs::copy(fs::path(compiled) / category, target, fs::copy_options::overwrite_existing, error);
  }
  return !error;
}

}  // namespace

absl::StatusOr<OtherLocale> PrepareOtherLocale(const std::string& folder) {
  constexpr std::array kUsual = {"en_DK.UTF-8", "en_US.UTF-8", "en_GB.UTF-8", "de_DE.UTF-8"};
  constexpr char kTurkish[] = "tr_TR.UTF-8";
  // A search path would hide the locales in the system's archive. So if any is installed, none is
  // compiled.
  if (const auto* usual = std::ranges::find_if(kUsual, IsInstalled); usual != kUsual.end())
    return OtherLocale{.name = *usual, .turkish = IsInstalled(kTurkish) ? kTurkish : ""};

  // The format of a compiled locale depends on the machine's glibc, so Lockstep cannot ship one.
  const std::string localedef = FindProgram("localedef", "/usr/bin:/bin:/usr/sbin");
  if (localedef.empty()) return absl::NotFoundError("no locale is installed, and no localedef");
  std::string definition = Definition();
  if (locale_t usual = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr); usual != nullptr) {
    definition += TurkishCase(usual);
    freelocale(usual);
  }
  const std::string compiled = folder + "/compiled";
  RETURN_IF_ERROR(MakeDirectories(folder));
  RETURN_IF_ERROR(WriteFile(folder + "/map", CharacterMap()));
  RETURN_IF_ERROR(WriteFile(folder + "/definition", definition));
  // localedef warns of the missing categories and exits with 1, so ignore its status.
  const std::string command[] = {
      localedef, "-c", "-f", folder + "/map", "-i", folder + "/definition", compiled};
  CaptureOutput(command).IgnoreError();
  if (!Assemble(folder, kUsual[0], compiled, {"LC_COLLATE", "LC_NUMERIC"}))
    return absl::NotFoundError("no locale is installed, and localedef could not make one");
  const bool has_turkish =
      Assemble(folder, kTurkish, compiled, {"LC_COLLATE", "LC_NUMERIC", "LC_CTYPE"});
  return OtherLocale{kUsual[0], absl::StrCat(folder, ":", kSystemLocales),
                     has_turkish ? kTurkish : ""};
}

}  // namespace lockstep::engine
