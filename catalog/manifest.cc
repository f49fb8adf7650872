#include "catalog/manifest.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/settings.h"
#include "base/status_macros.h"

namespace lockstep {
namespace {

using settings::Keys;
using settings::Setter;
using settings::Switch;
using settings::Text;
using settings::Texts;
using settings::Value;

constexpr int64_t kMostPriority = 100;

// In the order of Rule::Scope.
constexpr int64_t kMostRuns = 64;
constexpr auto kScopes =
    std::to_array<std::string_view>({"step", "unit", "tool", "ancestor", "run"});
// The dimensions that `--vary` takes, and the choice of an autotuner.
constexpr auto kCauses = std::to_array<std::string_view>(
    {"pid",          "time",      "random",          "hash-seed", "threads",
     "path",         "file-time", "directory-order", "locale",    "environment",
     "elapsed-time", "memory",    "cpu-count",       "cpu-model", "memory-size",
     "inode",        "leftovers", "history",         "heap",      "block-order",
     "autotune"});

// An array of strings, of which each has to be acceptable.
Setter Checked(std::vector<std::string>& field, std::function<bool(const std::string&)> accepts,
               std::string wanted) {
  return [&field, accepts = std::move(accepts), wanted = std::move(wanted)](const Value& value) {
    return Texts(field)(value).empty() && std::ranges::all_of(field, accepts) ? "" : wanted;
  };
}

Setter Assignments(std::vector<std::string>& field) {
  return Checked(
      field, [](const std::string& entry) { return RE2::PartialMatch(entry, R"(^\w+=)"); },
      R"(an array of strings such as "NAME=VALUE")");
}

Setter Choices(std::vector<std::string>& field, std::span<const std::string_view> choices) {
  return Checked(
      field, [choices](const std::string& each) { return std::ranges::count(choices, each) != 0; },
      absl::StrCat("an array with some of ", absl::StrJoin(choices, ", ")));
}

// Strings without spaces. Some such lists reach the preloaded library as one string of words.
Setter Words(std::vector<std::string>& field, const char* pattern, const char* example) {
  return Checked(
      field, [pattern](const std::string& word) { return RE2::FullMatch(word, pattern); },
      absl::StrCat("an array of strings such as \"", example, "\", without spaces"));
}

Setter Condition(std::optional<bool>& field) {
  return [&field](const Value& value) {
    field = value.flag;
    return value.flag ? "" : "true or false, without quotes";
  };
}

Setter Expressions(std::vector<std::shared_ptr<const RE2>>& field) {
  return [&field](const Value& value) {
    RE2::Options options(RE2::Latin1);
    options.set_log_errors(false);
    for (const std::string& text : value.texts.value_or(std::vector<std::string>{""})) {
      field.push_back(std::make_shared<const RE2>(text, options));
      if (field.back()->NumberOfCapturingGroups() != 1)
        return "an array of regular expressions with one group each";
    }
    return "";
  };
}

Keys ConditionKeys(Rule& rule) {
  const auto scope = [&rule](const Value& value) {
    const auto* found = std::ranges::find(kScopes, value.text.value_or(""));
    if (found == kScopes.end()) return absl::StrCat("one of ", absl::StrJoin(kScopes, ", "));
    rule.scope = static_cast<Rule::Scope>(found - kScopes.begin());
    return std::string();
  };
  return {{"of", scope},
          {"programs", Texts(rule.programs)},
          {"not_programs", Texts(rule.not_programs)},
          {"arguments", Texts(rule.arguments)},
          {"not_arguments", Texts(rule.not_arguments)},
          {"has_source", Condition(rule.has_source)},
          {"failed", Condition(rule.failed)},
          {"text", Text(rule.text)}};
}

Keys AdviceKeys(Rule& rule) {
  Keys keys = ConditionKeys(rule);
  keys.insert({{"causes", Choices(rule.topics, kCauses)},
               {"cmake", Text(rule.cmake)},
               {"contains", Text(rule.contains)},
               {"stages", Texts(rule.stages)},
               {"not_stages", Texts(rule.not_stages)}});
  return keys;
}

Keys WithChange(Keys keys, Rule& rule) {
  keys.insert({{"add", Texts(rule.added)},
               {"set", Assignments(rule.variables)},
               {"append", Assignments(rule.appended)}});
  return keys;
}

settings::Lists ListsOf(Manifest& manifest) {
  return {{"hook",
           [&manifest] {
             Manifest::Hook& hook = manifest.hooks.emplace_back();
             return Keys{{"import", Text(hook.import)}, {"module", Text(hook.module)}};
           }},
          {"reducer",
           [&manifest] {
             Manifest::Reducer& reducer = manifest.reducers.emplace_back();
             return Keys{{"language", Text(reducer.language)},
                         {"files", Texts(reducer.files)},
                         {"command", Texts(reducer.command)},
                         {"inverted", Switch(reducer.inverted)},
                         {"install", Text(reducer.install)}};
           }},
          {"stage", [&manifest] { return ConditionKeys(manifest.stages.emplace_back()); }},
          {"advice", [&manifest] { return AdviceKeys(manifest.advice.emplace_back()); }},
          {"remedy",
           [&manifest] {
             Rule& rule = manifest.remedies.emplace_back();
             return WithChange(AdviceKeys(rule), rule);
           }},
          {"inspection",
           [&manifest] {
             Rule& rule = manifest.inspections.emplace_back();
             Keys keys = WithChange(ConditionKeys(rule), rule);
             keys["shows"] = Choices(rule.topics, kInspections);
             return keys;
           }},
          {"exact_math", [&manifest] {
             Rule& rule = manifest.exact_math.emplace_back();
             Keys keys = WithChange(ConditionKeys(rule), rule);
             keys["modes"] = Choices(rule.topics, kMathModes);
             return keys;
           }}};
}

Keys KeysOf(Manifest& manifest) {
  static constexpr char kName[] = R"([^ ]{1,40})";
  Keys keys = {
      {"name", Text(manifest.name)},
      {"priority",
       settings::Number(
           [&manifest](uint64_t number) { manifest.priority = static_cast<int64_t>(number); },
           -kMostPriority, kMostPriority)},
      {"compiler.programs", Texts(manifest.programs)},
      {"compiler.libraries", Texts(manifest.libraries)},
      {"compiler.traced", Switch(manifest.claims_traced)},
      {"compiler.runs", settings::Number(manifest.least_runs, 2, kMostRuns)},
      {"compiler.tools", Texts(manifest.tools)},
      {"compiler.starts", Words(manifest.host_compilers, "[^ =]+=[^ =]+", "mycc=cc")},
      {"compiler.listed", Texts(manifest.listed_programs)},
      {"compiler.packages", Words(manifest.packages, "[a-z0-9.-]+", "my-compiler")},
      {"compiler.vendor_kernels", Texts(manifest.vendor_kernels)},
      {"pipeline.sources", Texts(manifest.sources)},
      {"doctor.program", Text(manifest.doctor_program)},
      {"doctor.install", Text(manifest.doctor_install)},
      {"doctor.name", Text(manifest.doctor_name)},
      {"init.suite", Text(manifest.init_suite)},
      {"init.command", Texts(manifest.init_command)},
      {"init.files", Texts(manifest.init_files)},
      {"launcher.set", Assignments(manifest.launcher_variables)},
      {"launcher.caches", Texts(manifest.launcher_caches)},
      {"launcher.bypass", Texts(manifest.compiler_caches)},
      {"launcher.show_settings", Text(manifest.settings_option)},
      {"launcher.keep_if", Expressions(manifest.rewriting_settings)},
      {"launcher.local_variables", Texts(manifest.local_variables)},
      {"launcher.jobserver", Texts(manifest.jobserver_clients)},
      {"sites.programs", Texts(manifest.site_programs)},
      {"sites.unforkable_back_end", Switch(manifest.has_unforkable_back_end)},
      {"sites.helpers", Texts(manifest.helper_packages)},
      {"sites.bystanders", Texts(manifest.bystander_packages)},
      {"tap.programs", Words(manifest.tapped_programs, kName, "mycc")},
      {"tap.libraries", Words(manifest.tapped_libraries, kName, "libmycc")},
      {"tap.deep_programs", Words(manifest.deeply_tapped_programs, kName, "mycc")},
      {"tap.target_programs", Words(manifest.target_tapped_programs, kName, "mycc")},
      {"variables.set", Assignments(manifest.variables)},
      {"variables.for_heap", Assignments(manifest.heap_variables)},
      {"variables.for_target", Assignments(manifest.target_variables)},
      {"variables.for_reducing", Assignments(manifest.reducing_variables)},
      {"variables.send", Texts(manifest.sent_variables)},
      {"variables.record", Texts(manifest.recorded_variables)},
      {"variables.flags", Texts(manifest.flag_variables)},
      {"files.caches", Texts(manifest.probed_caches)},
      {"files.other_caches", Texts(manifest.other_caches)},
      {"files.bookkeeping", Texts(manifest.bookkeeping)},
      {"files.state", Texts(manifest.tool_state)},
      {"files.scaffolding", Texts(manifest.scaffolding)},
      {"files.sources", Texts(manifest.source_files)},
      {"files.code", Texts(manifest.code_files)},
      {"files.needs_gpu", Texts(manifest.gpu_outputs)},
      {"files.temporary_ids", Words(manifest.temporary_ids, R"([^ ?]{3,20}\?{1,40})", "mycc_????")},
      {"files.random_names", Expressions(manifest.random_names)},
  };
  for (const std::string_view mode : kMathModes)
    keys[absl::StrCat("math.", mode)] = Text(manifest.math_flags[mode]);
  return keys;
}

// What a manifest lacks although each of its values is acceptable. Empty if it lacks nothing.
std::string WhatIsMissing(const Manifest& manifest) {
  for (const Manifest::Hook& hook : manifest.hooks) {
    if (hook.import.empty() || hook.module.empty()) return "a [[hook]] needs import and module";
    const std::string module = absl::StrCat(manifest.folder, "/", hook.module);
    if (access((module + ".py").c_str(), R_OK) != 0 &&
        access((module + "/__init__.py").c_str(), R_OK) != 0)
      return absl::StrCat("the hook's module ", module, ".py cannot be read");
  }
  for (const Manifest::Reducer& reducer : manifest.reducers) {
    if (reducer.files.empty() || reducer.command.empty())
      return "a [[reducer]] needs files and command";
  }
  if (manifest.init_suite.empty() != manifest.init_command.empty() ||
      (manifest.init_suite.empty() && !manifest.init_files.empty()))
    return "[init] needs suite and command";
  for (const auto* rules : {&manifest.stages, &manifest.advice}) {
    if (std::ranges::any_of(*rules, &std::string::empty, &Rule::text))
      return "each [[stage]] and [[advice]] needs text";
  }
  for (const auto* rules : {&manifest.remedies, &manifest.exact_math, &manifest.inspections}) {
    for (const Rule& rule : *rules) {
      if (rule.added.empty() && rule.variables.empty() && rule.appended.empty())
        return "each [[remedy]], [[exact_math]] and [[inspection]] needs add, set or append";
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<Manifest> ReadManifest(const std::string& folder) {
  Manifest manifest{.folder = folder, .name = std::string(BaseName(folder))};
  const std::string path = folder + "/probe.toml";
  std::optional<int64_t> api;
  Keys keys = KeysOf(manifest);
  keys["api"] = [&api](const Value& value) {
    api = value.number;
    return api ? "" : "a whole number";
  };
  const absl::Status read = settings::Read(path, keys, ListsOf(manifest)).status();
  // A manifest for another version may have unknown keys, so the version is reported first.
  if (api && api != kProbeApi) {
    return absl::FailedPreconditionError(absl::StrCat(
        path, " is written for api ", *api, ", and this Lockstep supports api ", kProbeApi));
  }
  RETURN_IF_ERROR(read);
  const std::string missing =
      api ? WhatIsMissing(manifest) : absl::StrCat("it needs the line api = ", kProbeApi);
  if (!missing.empty()) return absl::InvalidArgumentError(absl::StrCat(path, ": ", missing));
  return manifest;
}

bool MatchesAny(std::span<const std::string> patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    // This runs for every file and process of a run, so the literal prefix is tested before
    // fnmatch.
    const size_t wildcard = pattern.find_first_of("*?[\\");
    if (wildcard == std::string::npos) return pattern == text;
    return text.starts_with(std::string_view(pattern).substr(0, wildcard)) &&
           fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
  });
}

bool IsTool(std::string_view name, std::string_view tool) {
  if (!name.ends_with(tool)) {
    name = name.substr(0, name.find_last_not_of("0123456789.") + 1);
    if (name.ends_with('-')) name.remove_suffix(1);
  }
  if (!name.ends_with(tool)) return false;
  name.remove_suffix(tool.size());
  // A target triple has several parts. A prefix of one part names another tool, as in mlir-opt.
  return name.empty() || (name.ends_with('-') && std::ranges::count(name, '-') > 1);
}

bool IsAnyTool(std::span<const std::string> patterns, std::string_view name) {
  return MatchesAny(patterns, name) ||
         std::ranges::any_of(patterns, [&](const std::string& tool) { return IsTool(name, tool); });
}

}  // namespace lockstep
