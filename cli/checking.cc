#include "cli/checking.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "ci/junit.h"
#include "ci/markdown.h"
#include "ci/sarif.h"
#include "cli/input.h"
#include "cli/interrupts.h"
#include "client/report/json_report.h"
#include "client/report/progress_display.h"
#include "client/report/styled_text.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "client/transport/git.h"
#include "client/transport/tree.h"
#include "client/transport/upload.h"
#include "client/transport/variables.h"
#include "proto/masking.h"

namespace lockstep::cli {

std::vector<Flag> CheckFlags(std::initializer_list<std::string_view> names) {
  std::vector<Flag> flags;
  for (const client::CheckOption& option : client::AllCheckOptions()) {
    if (names.size() != 0 && std::ranges::count(names, option.name) == 0) continue;
    flags.push_back({option.name, option.placeholder, option.help,
                     option.kind == client::CheckOption::Kind::kList});
  }
  flags.insert(flags.end(), {kDatabaseFlag, kServerFlag});
  return flags;
}

absl::Status ApplyCheckFlags(const Arguments& arguments, const Context& context,
                             client::CheckOptions& options) {
  absl::Status first_mistake;
  for (const client::CheckOption& option : client::AllCheckOptions()) {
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

absl::Status AddReports(client::CheckOptions& options, Destinations& destinations) {
  absl::Status status;
  for (std::string* path : {&options.json, &options.junit, &options.sarif, &options.markdown}) {
    if (const absl::Status added = destinations.Add(*path); !added.ok()) {
      status.Update(added);
      path->clear();
    }
  }
  return status;
}

absl::Status WriteReports(const v1::Check& check, const client::CheckOptions& options,
                          const Destinations& destinations) {
  absl::Status status;
  if (!options.json.empty()) {
    const absl::StatusOr<std::string> json = client::JsonReport(check);
    status = json.ok() ? destinations.Write(options.json, *json) : json.status();
  }
  if (!options.junit.empty())
    status.Update(destinations.Write(options.junit, ci::JunitReport(check)));
  if (!options.sarif.empty())
    status.Update(destinations.Write(options.sarif, ci::SarifReport(check)));
  if (!options.markdown.empty())
    status.Update(destinations.Write(options.markdown, ci::MarkdownReport(check)));
  return status;
}

void AddToJobSummary(std::string_view markdown, const Context& context) {
  // GitHub drops a summary of over 1 MiB.
  constexpr off_t kLongestSummary = 1 << 20;
  const std::string path = context.Variable("GITHUB_STEP_SUMMARY");
  if (path.empty()) return;
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (lseek(file.get(), 0, SEEK_END) + std::ssize(markdown) < kLongestSummary)
    WriteAll(file.get(), absl::StrCat(markdown, "\n"), path).IgnoreError();
}

absl::StatusOr<int> Conclude(const v1::Check& check, const client::CheckOptions& options,
                             const Destinations& destinations, const Context& context) {
  // Files come first, since a closed pipe ends the process.
  const absl::Status written = WriteReports(check, options, destinations);
  if (!context.Variable("GITHUB_STEP_SUMMARY").empty())
    AddToJobSummary(ci::MarkdownReport(check, 100'000), context);
  (destinations.takes_standard_output() ? context.err : context.out)
      << client::Painted(client::TextReport(check, client::Occasion::kJustRan),
                         context.color && !destinations.takes_standard_output());
  RETURN_IF_ERROR(written);
  return client::ExitCode(check.verdict());
}

void KeepTravellingVariables(std::span<const std::string> named, v1::CheckRequest& request) {
  const std::vector<std::string> all(request.environment().begin(), request.environment().end());
  std::vector<std::string> sent = client::TravellingVariables(all, named);
  // The server can mask a secret in the command, or in CFLAGS, only if it is told that it is one.
  const std::string text = absl::StrCat(CommandText(request), "\n", absl::StrJoin(sent, "\n"));
  for (std::string& variable : Secrets(all).VariablesIn(text)) {
    if (std::ranges::count(sent, variable) == 0) sent.push_back(std::move(variable));
  }
  request.mutable_environment()->Assign(sent.begin(), sent.end());
}

absl::StatusOr<int64_t> SubmitCheck(const Connection& connection,
                                    const client::CheckOptions& options, const Context& context,
                                    const std::atomic<bool>& interrupted) {
  Interrupts::NothingToCleanUp();
  v1::CheckRequest request = options.request;
  // Only a worker can tell whether the tools are there.
  if (const absl::Status refusal = context.engine.validate(request); !absl::IsNotFound(refusal))
    RETURN_IF_ERROR(refusal);
  std::error_code error;
  request.set_directory(std::filesystem::canonical(request.directory(), error).string());
  request.set_root(request.root().empty()
                       ? CheckoutAround(request.directory())
                       : std::filesystem::canonical(request.root(), error).string());
  if (error || request.root() == "/" || !IsWithin(request.directory(), request.root()))
    return absl::InvalidArgumentError(
        "a server takes a tree other than /, with the working directory in it: see --root");
  KeepTravellingVariables(options.variables, request);
  client::CompleteOrigin(request.directory(), context.environment, *request.mutable_origin());
  ASSIGN_OR_RETURN(const client::Tree tree,
                   client::ReadTree(connection.server(), request.root(), request.directory(),
                                    options.inputs, context.environment, interrupted));
  for (const std::string& warning : tree.warnings)
    context.err << "lockstep: warning: " + client::OneLine(warning) + "\n";
  return client::Submit(connection.server(), std::move(request), tree.files, interrupted);
}

absl::StatusOr<v1::Check> PerformCheck(const Connection& connection,
                                       const client::CheckOptions& options, const Context& context,
                                       const std::atomic<bool>& interrupted) {
  const auto perform = [&](const v1::CheckRequest& request) -> absl::StatusOr<v1::Check> {
    client::CheckOptions now = options;
    now.request = request;
    if (connection.is_remote()) {
      ASSIGN_OR_RETURN(const int64_t id, SubmitCheck(connection, now, context, interrupted));
      return connection.client->WatchCheck(id, ProgressShower(context), interrupted);
    }
    client::CompleteOrigin(request.directory(), context.environment, *now.request.mutable_origin());
    return connection.client->RunCheck(now.request, ProgressShower(context), interrupted);
  };
  return PerformWithInput(options.request, connection.is_remote(), context, interrupted, perform);
}

std::function<void(const v1::Progress&)> ProgressShower(const Context& context,
                                                        std::string activity) {
  return [display = std::make_shared<client::ProgressDisplay>(context.err, context.terminal_columns,
                                                              std::move(activity)),
          start = absl::Now()](const v1::Progress& progress) {
    display->Show(progress, absl::Now() - start);
  };
}

}  // namespace lockstep::cli
