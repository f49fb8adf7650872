#include "base/settings.h"

#include <sys/stat.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/small_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/toml.h"

namespace lockstep::settings {
namespace {

constexpr off_t kLargestFile = 1 << 20;

Value ValueOf(const toml::node& node) {
  Value value{node.value_exact<std::string>(), node.value_exact<int64_t>(),
              node.value_exact<bool>()};
  if (value.number) value.text = absl::StrCat(*value.number);
  if (value.text && (value.text->empty() || absl::StrContains(*value.text, '\0')))
    value.text.reset();
  if (value.text) value.texts = {*value.text};
  if (!node.is_array()) return value;
  value.texts.emplace();
  for (const toml::node& element : *node.as_array()) {
    const std::optional<std::string> text =
        element.is_array() ? std::nullopt : ValueOf(element).text;
    if (!text) return {};
    value.texts->push_back(*text);
  }
  return value;
}

absl::Status Mistake(const std::string& path, const toml::source_region& where,
                     std::string_view message) {
  return absl::InvalidArgumentError(absl::StrCat(path, ":", where.begin.line, ": ", message));
}

absl::Status ReadTable(const std::string& path, const toml::table& table, const std::string& prefix,
                       const Keys& keys, const Lists& lists, std::set<std::string>& tables) {
  std::set<std::string> known;
  for (const auto& [name, add] : lists) known.insert(name);
  for (const auto& [name, setter] : keys) {
    if (name.starts_with(prefix))
      known.insert(name.substr(prefix.size(), name.find('.', prefix.size()) - prefix.size()));
  }
  for (const auto& [key, node] : table) {
    const std::string name = absl::StrCat(prefix, key.str());
    if (!known.contains(std::string(key.str()))) {
      return Mistake(path, key.source(),
                     absl::StrCat("unknown key '", key.str(), "'; the keys here are ",
                                  absl::StrJoin(known, ", ")));
    }
    const auto setter = keys.find(name);
    if (const auto list = lists.find(name); list != lists.end()) {
      if (!node.is_array_of_tables())
        return Mistake(path, key.source(), absl::StrCat("write it as [[", name, "]]"));
      for (const toml::node& element : *node.as_array())
        RETURN_IF_ERROR(ReadTable(path, *element.as_table(), "", list->second(), {}, tables));
    } else if (setter == keys.end() && node.is_table()) {
      tables.insert(name);
      RETURN_IF_ERROR(ReadTable(path, *node.as_table(), name + ".", keys, {}, tables));
    } else if (const std::string wanted =
                   setter == keys.end() ? "a table" : setter->second(ValueOf(node));
               !wanted.empty()) {
      return Mistake(path, node.source(), absl::StrCat(key.str(), " takes ", wanted));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Setter Text(std::string& field, const std::string& folder) {
  return [&field, folder](const Value& value) {
    if (value.text) field = folder.empty() ? *value.text : AbsolutePath(*value.text, folder);
    return value.text ? "" : "a string that is not empty";
  };
}

Setter Texts(std::vector<std::string>& field, const std::string& folder) {
  return [&field, folder](const Value& value) {
    for (const std::string& text : value.texts.value_or(std::vector<std::string>()))
      field.push_back(folder.empty() ? text : AbsolutePath(text, folder));
    return value.texts ? "" : "an array of strings";
  };
}

Setter Number(std::function<void(uint64_t)> store, int64_t least, int64_t most) {
  return [store = std::move(store), least, most](const Value& value) -> std::string {
    if (!value.number || *value.number < least || *value.number > most)
      return absl::StrCat("a whole number from ", least, " to ", most);
    store(*value.number);
    return "";
  };
}

Setter Number(uint64_t& field, int64_t least, int64_t most) {
  return Number([&field](uint64_t number) { field = number; }, least, most);
}

Setter Size(uint64_t& field) {
  return [&field](const Value& value) {
    field = ParseSize(value.text.value_or("")).value_or(0);
    return field >= 1 << 20 ? "" : R"(a size from 1M on, such as "512M" or "16G")";
  };
}

Setter Duration(absl::Duration& field, absl::Duration least) {
  return [&field, least](const Value& value) {
    field = ParseDuration(value.text.value_or("")).value_or(-absl::InfiniteDuration());
    return field >= least ? ""
                          : absl::StrCat("a duration from ", absl::FormatDuration(least),
                                         R"( on, such as "90s", "6h" or "30d")");
  };
}

Setter Switch(bool& field) {
  return [&field](const Value& value) {
    field = value.flag.value_or(false);
    return value.flag ? "" : "true or false, without quotes";
  };
}

absl::StatusOr<std::set<std::string>> Read(const std::string& path, const Keys& keys,
                                           const Lists& lists) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return FileError("read", path);
  if (!S_ISREG(info.st_mode) || info.st_size > kLargestFile)
    return absl::InvalidArgumentError(absl::StrCat(path, " is not a file of at most 1 MiB"));
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  RETURN_IF_ERROR(ScreenToml(text, path));
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) return Mistake(path, parsed.error().source(), parsed.error().description());
  std::set<std::string> tables;
  RETURN_IF_ERROR(ReadTable(path, parsed.table(), "", keys, lists, tables));
  return tables;
}

}  // namespace lockstep::settings
