#include "compiler_core/run/other_locale.h"

#include <clocale>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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

}  // namespace

absl::StatusOr<OtherLocale> PrepareOtherLocale(const std::string& folder) {
  for (const char* name : {"en_DK.UTF-8", "en_US.UTF-8", "en_GB.UTF-8", "de_DE.UTF-8"}) {
    if (locale_t installed = newlocale(LC_ALL_MASK, name, nullptr); installed != nullptr) {
      freelocale(installed);
      return OtherLocale{.name = name};
    }
  }

  // The format of a compiled locale depends on the machine's glibc, so Lockstep cannot ship one.
  const std::string localedef = FindProgram("localedef", "/usr/bin:/bin:/usr/sbin");
  if (localedef.empty()) return absl::NotFoundError("no locale is installed, and no localedef");
  OtherLocale locale{"en_DK.UTF-8", absl::StrCat(folder, ":", kSystemLocales)};
  const std::string compiled = folder + "/compiled";
  RETURN_IF_ERROR(MakeDirectories(folder));
  RETURN_IF_ERROR(WriteFile(folder + "/map", CharacterMap()));
  RETURN_IF_ERROR(WriteFile(folder + "/definition", Definition()));
  // localedef warns of the missing categories and exits with 1, so ignore its status.
  const std::string command[] = {
      localedef, "-c", "-f", folder + "/map", "-i", folder + "/definition", compiled};
  CaptureOutput(command).IgnoreError();

  namespace fs = std::filesystem;
  const fs::path target = fs::path(folder) / locale.name;
  std::error_code error;
  fs::copy(fs::path(kSystemLocales) / "C.utf8", target, fs::copy_options::recursive, error);
  for (const char* category : {"LC_COLLATE", "LC_NUMERIC"}) {
    if (!error) fs::rename(fs::path(compiled) / category, target / category, error);
  }
  if (error) return absl::NotFoundError("no locale is installed, and localedef could not make one");
  return locale;
}

}  // namespace lockstep::engine
