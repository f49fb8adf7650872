#include "client/report/server_report.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

constexpr size_t kCommandWidth = 70;
constexpr int kMostTasks = 50;

std::string WorkerRows(const v1::Worker& worker) {
  std::string rows =
      absl::StrCat("\n", OneLine(worker.name()), worker.own() ? " (the server's own)" : "", "\n");
  std::set<std::string> tools;
  for (const auto& [name, about] : worker.toolchains()) tools.insert(name);
  AddRow(rows, "tasks", absl::StrCat(worker.busy(), " of ", worker.slots()));
  AddRow(rows, "host", absl::StrCat(worker.host(), ", ", worker.architecture()));
  AddRow(rows, "gpus", absl::StrJoin(worker.gpus(), ", "));
  AddRow(rows, "tools", absl::StrJoin(tools, " "));
  AddRow(rows, "unsafe", worker.no_sandbox());
  return rows;
}

}  // namespace

std::string StatusReport(const v1::ServerStatus& status) {
  const auto waiting =
      std::ranges::count_if(status.tasks(), [](const auto& task) { return task.worker().empty(); });
  std::string report =
      absl::StrCat(status.draining() ? "Stopping: " : "", status.tasks_size() - waiting,
                   " running, ", waiting, " waiting (limit ", status.queue_limit(), "), ",
                   Counted(status.workers_size(), "worker"), "\n");
  if (!status.cluster().empty()) absl::StrAppend(&report, OneLine(status.cluster()), "\n");
  for (int i = 0; i < std::min(status.tasks_size(), kMostTasks); ++i) {
    const v1::ServerStatus::Entry& task = status.tasks(i);
    absl::StrAppend(&report, "\n",
                    task.check() != 0 ? absl::StrCat("check ", task.check()) : "compile", ": ",
                    OneLine(task.command(), kCommandWidth), "\n");
    AddRow(report, "from", task.submitter());
    AddRow(report, task.worker().empty() ? "waits" : "runs",
           absl::StrFormat("%.0f s %s %s%s", task.seconds(), task.worker().empty() ? "for" : "on",
                           task.worker(), task.waits_for()));
  }
  if (status.tasks_size() > kMostTasks)
    absl::StrAppend(&report, "\n", Counted(status.tasks_size() - kMostTasks, "more task"),
                    ": see --json\n");
  for (const v1::Worker& worker : status.workers()) report += WorkerRows(worker);
  return report;
}

std::string TokenReport(const v1::Tokens& tokens) {
  if (tokens.tokens().empty()) return "There are no tokens yet.\n";
  std::string report = absl::StrFormat("%-8s %-21s %s\n", "ROLE", "CREATED", "NAME");
  for (const v1::Token& token : tokens.tokens()) {
    absl::StrAppendFormat(
        &report, "%-8s %-21s %s%s\n", absl::AsciiStrToLower(v1::Token::Role_Name(token.role())),
        OneLine(token.created_at()), OneLine(token.name()), token.revoked() ? " (revoked)" : "");
  }
  return report;
}

}  // namespace lockstep::client
