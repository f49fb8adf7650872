#include "cli/checking.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "ci/junit.h"
#include "ci/sarif.h"
#include "client/json_report.h"
#include "client/progress_display.h"
#include "client/text_report.h"
#include "client/wording.h"

namespace lockstep {

std::vector<Flag> CheckFlags(std::initializer_list<std::string_view> names) {
  std::vector<Flag> flags;
  for (const CheckOption& option : AllCheckOptions()) {
    if (names.size() != 0 && std::ranges::count(names, option.name) == 0) continue;
    flags.push_back(
        {option.name, option.placeholder, option.help, option.kind == CheckOption::Kind::kList});
  }
  flags.insert(flags.end(), {kDatabaseFlag, kServerFlag});
  return flags;
}

absl::Status ApplyCheckFlags(const Arguments& arguments, const Context& context,
                             CheckOptions& options) {
  absl::Status first_mistake;
  for (const CheckOption& option : AllCheckOptions()) {
    const auto given = arguments.flags.find(option.name);
    if (given == arguments.flags.end()) continue;
    if (const absl::Status set = option.Set(given->second, context.directory, options); !set.ok()) {
      first_mistake.Update(
          absl::InvalidArgumentError(absl::StrCat("--", option.name, " ", set.message())));
    }
  }
  v1::CheckRequest& request = options.request;
  request.set_umask(context.umask);
  for (const std::string& variable : context.environment) {
    const bool stale = variable.starts_with("PWD=") && request.directory() != context.directory;
    request.add_environment(stale ? absl::StrCat("PWD=", request.directory()) : variable);
  }
  return first_mistake;
}

absl::Status AddReports(CheckOptions& options, Destinations& destinations) {
  absl::Status status;
  for (std::string* path : {&options.json, &options.junit, &options.sarif}) {
    if (const absl::Status added = destinations.Add(*path); !added.ok()) {
      status.Update(added);
      path->clear();
    }
  }
  return status;
}

absl::Status WriteReports(const v1::Check& check, const CheckOptions& options,
                          const Destinations& destinations) {
  absl::Status status;
  if (!options.json.empty()) {
    const absl::StatusOr<std::string> json = JsonReport(check);
    status = json.ok() ? destinations.Write(options.json, *json) : json.status();
  }
  if (!options.junit.empty()) status.Update(destinations.Write(options.junit, JunitReport(check)));
  if (!options.sarif.empty()) status.Update(destinations.Write(options.sarif, SarifReport(check)));
  return status;
}

absl::StatusOr<int> Conclude(const v1::Check& check, const CheckOptions& options,
                             const Destinations& destinations, const Context& context) {
  // Files come first, since a closed pipe ends the process.
  const absl::Status written = WriteReports(check, options, destinations);
  (destinations.takes_standard_output() ? context.err : context.out)
      << TextReport(check, Occasion::kJustRan);
  RETURN_IF_ERROR(written);
  return ExitCode(check.verdict());
}

std::function<void(const v1::Progress&)> ProgressShower(const Context& context) {
  return [display = std::make_shared<ProgressDisplay>(context.err, context.terminal_columns),
          start = absl::Now()](const v1::Progress& progress) {
    display->Show(progress, absl::Now() - start);
  };
}

}  // namespace lockstep
