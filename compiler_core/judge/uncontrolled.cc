#include "compiler_core/judge/uncontrolled.h"

#include <algorithm>

#include "base/files.h"
#include "compiler_core/judge/bookkeeping.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

class Flow {
 public:
  Flow(const RunRecord& run, const Outputs& outputs)
      : trace_(run.trace), prints_(outputs.contains("-")) {
    for (const auto& [name, output] : outputs) {
      if (output.version != kNoIndex) files_that_matter_.insert(output.version);
      has_untraced_result_ |= output.version == kNoIndex && !output.file.is_link && name != "-" &&
                              output.file.digest.size != 0;
    }
    for (const Process& process : trace_.processes)
      files_that_matter_.insert(process.reads.begin(), process.reads.end());
    has_untraced_result_ |= !std::ranges::all_of(trace_.untraced_files, IsBookkeeping);
  }

  bool has_untraced_result() const { return has_untraced_result_; }

  bool ReachesOutput(const UncontrolledCall& call) const {
    const auto was_changed = [&](const std::pair<int, ContentDigest>& named) {
      const std::optional<ContentDigest>& last = trace_.files[named.first].digest;
      return Matters(named.first) && (!last || !last->SameBytes(named.second));
    };
    if (has_untraced_result_ || std::ranges::any_of(call.named_files, was_changed)) return true;
    if (call.output == wire::Event::kRedirected)
      return call.output_file == kNoIndex || Matters(call.output_file);
    return StreamMatters(call.output, call.caller, /*pipes_left=*/16);
  }

 private:
  bool Matters(int file) const { return files_that_matter_.contains(file); }

  // `stream` is the standard output of a process that `caller` started: a pipe, or zero for the
  // run's own standard output.
  bool StreamMatters(uint64_t stream, int caller, int pipes_left) const {
    if (stream == 0) return prints_;
    bool has_reader = false;
    for (int index = 0; index < std::ssize(trace_.processes); ++index) {
      const Process& reader = trace_.processes[index];
      if (reader.input != stream) continue;
      has_reader = true;
      if (pipes_left == 0 ||
          std::ranges::any_of(reader.writes, [&](int file) { return Matters(file); }) ||
          (reader.output != wire::Event::kRedirected && !reader.silenced &&
           StreamMatters(reader.output, index, pipes_left - 1))) {
        return true;
      }
    }
    // If no process has the pipe as its input, an ancestor has captured the text, as `$(...)` does.
    return !has_reader && (prints_ || !IsOnlyLogged(stream, caller));
  }

  // ninja and CTest capture what each of their jobs prints, only to show it.
  bool IsOnlyLogged(uint64_t stream, int caller) const {
    const auto job = std::ranges::find(trace_.processes, stream, &Process::output);
    int at = job != trace_.processes.end() ? job->parent : caller;
    while (at != kNoIndex && trace_.processes[at].forked) at = trace_.processes[at].parent;
    return at != kNoIndex &&
           (trace_.processes[at].name() == "ninja" || trace_.processes[at].name() == "ctest");
  }

  const RunTrace& trace_;
  const bool prints_;
  std::set<int> files_that_matter_;
  bool has_untraced_result_ = false;
};

}  // namespace

bool IsPartOfLibc(std::string_view program) {
  const std::string_view name = BaseName(program);
  return name.starts_with("ldconfig") || name.starts_with("ld-linux") || name.starts_with("ld-2.");
}

std::map<std::string, bool> UncontrolledPrograms(const RunRecord& run, const Outputs& outputs) {
  std::map<std::string, bool> programs;
  if (std::ranges::all_of(run.trace.unseen_programs, IsPartOfLibc)) return programs;
  const Flow flow(run, outputs);
  // Some were started in a way that left no record of the call, as a setuid program is.
  for (const std::string& program : run.trace.unseen_programs)
    programs[program] = flow.has_untraced_result();
  for (const UncontrolledCall& call : run.trace.uncontrolled_calls)
    programs[call.program] |= flow.ReachesOutput(call);
  std::erase_if(programs, [](const auto& entry) { return IsPartOfLibc(entry.first); });
  return programs;
}

}  // namespace lockstep::engine
