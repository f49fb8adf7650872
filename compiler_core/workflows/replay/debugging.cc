// Starts one run of a stored check under a debugger, with the conditions that it had.

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler_core/engine.h"
#include "compiler_core/workflows/common/session.h"
#include "compiler_core/workflows/targets/requests.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

// The arguments that have to come between the debugger's own options and the program.
std::string_view SeparatorFor(const std::string& debugger) {
  if (RE2::PartialMatch(debugger, R"( --(args)?\s*$)")) return "";
  // Lockstep's own programs exec the compiler, so its symbols are not there when the debugger
  // starts.
  if (RE2::PartialMatch(debugger, R"(^\S*gdb\S*( |$))"))
    return " -iex 'set breakpoint pending on' --args";
  if (RE2::PartialMatch(debugger, R"(^\S*lldb\S*( |$))"))
    return " -O 'settings set target.process.stop-on-exec false' --";
  return "";
}

}  // namespace

absl::StatusOr<int> DebugRun(const v1::CheckRequest& request, const std::string& debugger) {
  ASSIGN_OR_RETURN(const std::vector<v1::CheckRequest> parts, SplitByTarget(request));
  ProgressSink sink;
  // The run is never cancelled, since Ctrl-C is meant for the debugger.
  const std::atomic<bool> never = false;
  ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, Session::Start(parts[0], sink, never));
  const RunRequest run{
      .job = session->setup().job,
      .conditions = session->setup().source.ForRun(0, 1),
      .directives = {.debugged = true},
      .debugger = {"/bin/sh", "-c",
                   absl::StrCat("exec ", debugger, SeparatorFor(debugger), " \"$@\""), "sh"}};
  ASSIGN_OR_RETURN(const std::vector<Run> runs, session->RunAll({&run, 1}));
  return runs[0]->exit_code;
}

}  // namespace lockstep::engine
