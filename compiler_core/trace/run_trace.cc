#include "compiler_core/trace/run_trace.h"

#include <algorithm>

#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep::engine {

std::string_view Process::name() const { return BaseName(program); }

bool Process::IsBuildTool() const {
  return !forked &&
         (name() == "make" || name() == "gmake" || name() == "ninja" || name() == "samu");
}

std::string_view Process::called() const {
  return arguments.empty() ? name() : BaseName(arguments[0]);
}

std::string SocketAddress::Text() const {
  if (port == 0) return name;
  return (name.find(':') == std::string::npos ? name : "[" + name + "]") + ":" +
         std::to_string(port);
}

const Node& RunTrace::node(int index) const {
  if (const InProcessCompile* compile = CompileAt(index)) return *compile;
  return processes[index];
}

const InProcessCompile* RunTrace::CompileAt(int index) const {
  return index < std::ssize(processes) ? nullptr : &compiles[index - processes.size()];
}

std::string_view RunTrace::ToolOf(int index) const {
  const InProcessCompile* compile = CompileAt(index);
  if (compile == nullptr || compile->program.tool.empty()) return ProcessOf(index).called();
  return BaseName(compile->program.tool);
}

bool RunTrace::ExitedBadly(int index) const {
  return CompileAt(index) == nullptr && processes[index].failed();
}

bool RunTrace::Descends(int index, int ancestor) const {
  while (index > ancestor) index = node(index).parent;
  return index == ancestor;
}

std::vector<int> RunTrace::Family(int process) const {
  std::vector<int> family = {process};
  for (size_t i = 0; i < family.size(); ++i) {
    const std::vector<int>& children = processes[family[i]].children;
    family.insert(family.end(), children.begin(), children.end());
  }
  std::ranges::sort(family);
  return family;
}

int RunTrace::Last(int process) const {
  while (processes[process].successor != kNoIndex) process = processes[process].successor;
  return process;
}

int RunTrace::AuthorOf(int file) const {
  const std::vector<FileVersion::Writer>& writers = files[file].writers;
  if (files[file].in_memory()) return writers.back().process;
  // A shell that opens a file for its child is not its author. Several children share the blame,
  // which then goes to the script that ran them.
  std::vector<int> heirs;
  for (const FileVersion::Writer& writer : writers) {
    if (writer.inherited) heirs.push_back(writer.process);
  }
  int author = writers.back().process;
  if (!heirs.empty() && writers.back().inherited) {
    for (const int heir : heirs) {
      while (author != 0 && !Descends(heir, author) && !Descends(author, heir)) {
        author = processes[author].parent;
      }
    }
    author = Last(author);
  }
  while (processes[author].forked) author = processes[author].parent;
  return author;
}

const CompiledProgram* RunTrace::ProgramOf(int file) const {
  if (file == kNoIndex || !files[file].in_memory()) return nullptr;
  return &CompileAt(AuthorOf(file))->program;
}

std::string RunTrace::Masked(std::string_view text) const {
  const TemporaryNames names{temporary_folder, tree, temporary_ids};
  std::string masked;
  size_t from = 0;
  for (auto match = names.Find(text, 0); match.start != std::string_view::npos;
       match = names.Find(text, from)) {
    masked.append(text.substr(from, match.start - from)).append("*");
    from = match.start + match.length;
  }
  return masked.append(text.substr(from));
}

void RunTrace::SetRootStatus(int wait_status) {
  for (int at = 0; at != kNoIndex; at = processes[at].successor) {
    processes[at].wait_status = wait_status;
  }
}

absl::StatusOr<std::vector<PassTrace>> ReadPassTraces(const Node& node) {
  std::vector<PassTrace> traces;
  for (const std::string& path : node.stage_files) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    ASSIGN_OR_RETURN(traces.emplace_back(), ParsePassTrace(bytes));
  }
  return traces;
}

}  // namespace lockstep::engine
