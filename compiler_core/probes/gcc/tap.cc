// Traces GCC's passes. In a deep trace, the compiler proper (cc1, cc1plus or f951) runs as a child
// that dumps every tree and RTL pass into a folder of the run. Afterwards each dump is split into
// functions, and the hash of each function's text becomes a stage.

#include "compiler_core/probes/tap/tap.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "compiler_core/probes/llvm/guest/digest.h"
#include "compiler_core/probes/tap/child.h"
#include "compiler_core/trace/raw_file.h"
#include "compiler_core/trace/stage_writer.h"

namespace lockstep::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFunctionMark = "\n;; Function ";

// Whether this option rules out dumps. With the first few, no passes run. The others write files of
// their own whose names depend on -dumpdir and -dumpbase, which the tap changes.
bool MustBeLeftAlone(const std::string& word) {
  return word == "-E" || word == "-fsyntax-only" ||
         std::ranges::any_of(
             std::array{"--help", "--version", "--output-pch", "-fdump-", "-ftest-coverage",
                        "-fprofile-", "-gsplit-dwarf", "-fstack-usage", "-fcallgraph-info",
                        "-fcompare-debug", "-fsave-optimization-record"},
             [&](const char* option) { return word.starts_with(option); });
}

// An RTL dump gives each instruction's place as "FOLDER/FILE":LINE. The folder is often temporary,
// and changes no instruction, so it is left out.
std::string WithoutFolders(std::string_view dump) {
  std::string text;
  for (size_t end = 0; (end = dump.find("\":")) != std::string::npos; dump.remove_prefix(end + 2)) {
    const std::string_view before = dump.substr(0, end);
    const size_t quote = before.rfind(" \"");
    const size_t slash = before.rfind('/');
    const bool has_folder = quote != std::string::npos && slash != std::string::npos &&
                            quote < slash && before.find('\n', quote) == std::string::npos;
    text += before.substr(0, has_folder ? quote + 2 : end);
    if (has_folder) text += before.substr(slash + 1);
    text += "\":";
  }
  return text += dump;
}

// Splits a dump by function, and returns each function's text under its symbol. A function begins
// with a line such as ";; Function f (_Z1fv, funcdef_no=0, ...)". If the line has no funcdef_no, as
// in ";; Function f (null)", the name is used instead.
std::map<std::string, std::string> SplitDump(std::string_view text) {
  std::map<std::string, std::string> parts;
  for (size_t at = text.find(kFunctionMark); at != std::string::npos;) {
    const size_t next = text.find(kFunctionMark, at + 1);
    const std::string_view part =
        text.substr(at + kFunctionMark.size(), next - at - kFunctionMark.size());
    const std::string_view head = part.substr(0, part.find('\n'));
    const size_t symbol = head.rfind(" (", head.find(", funcdef_no"));
    const bool has_symbol =
        head.find(", funcdef_no") != std::string::npos && symbol != std::string::npos;
    const std::string_view name = has_symbol
                                      ? head.substr(symbol + 2, head.find(',', symbol) - symbol - 2)
                                      : head.substr(0, symbol);
    parts[std::string(name)] += part;
    at = next;
  }
  return parts;
}

// Returns the names of the dumps in the order of their passes. `creations` is an inotify descriptor
// that saw the files being created.
//
// In a name such as "d.034t.ccp1", the number is the pass's place in the pipeline. But a plugin's
// passes are numbered after GCC's last dump, "statistics". So each of those is placed after the
// dump that was created just before it.
std::vector<std::string> InOrder(int creations) {
  std::map<std::string, std::string> by_place;
  std::vector<std::string> made;
  alignas(inotify_event) char buffer[4096];
  for (ssize_t size = 0; (size = read(creations, buffer, sizeof buffer)) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer + at);
      if (event->len != 0) made.emplace_back(event->name);
      at += static_cast<ssize_t>(sizeof *event + event->len);
    }
  }
  const auto last = std::ranges::find_if(
      made, [](const std::string& name) { return name.ends_with("t.statistics"); });
  std::string place;
  for (const std::string& name : made) {
    // These dumps do not belong to passes.
    if (last != made.end() &&
        (name == *last || name.ends_with("t.earlydebug") || name.ends_with("t.debug")))
      continue;
    place = last != made.end() && name > *last ? place + "+" : name;
    by_place[place] = name;
  }
  made.clear();
  for (const auto& [key, name] : by_place) made.push_back(name);
  return made;
}

void Record(const fs::path& folder, int creations) {
  StageWriter writer;
  // Dumps leave out the values of globals, so a difference that they do not show may also lie
  // there.
  writer.Emitter("globals or emitter");
  for (const std::string& name : InOrder(creations)) {
    const std::string pass = name.substr(name.rfind('.') + 1);
    // In this first dump functions have no symbols yet, so they could not be matched with later
    // dumps.
    if (pass == "original") continue;
    std::string dump = ReadRaw(folder / name).value_or("");
    if (name.ends_with("r." + pass)) dump = WithoutFolders(dump);
    for (const auto& [function, text] : SplitDump(dump)) {
      const uint64_t digest = llvm_probe::HashBytes(text) | 1;
      writer.Stage(pass == "omplower" ? "front end" : pass, function, {digest, digest}, 0);
      if (writer.Captures(function)) writer.Text(text);
    }
  }
}

void TapGcc(const TapCall& call) {
  const std::string name = fs::path(call.resolved).filename();
  if ((!name.starts_with("cc1") && name != "f951") || !call.directives.deep_trace ||
      std::ranges::any_of(call.arguments, MustBeLeftAlone))
    return;
  std::error_code error;
  const std::string folder =
      call.run_folder + "/gcc-" + fs::read_symlink("/proc/self", error).string();
  const int creations = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (!fs::create_directory(folder, error) ||
      inotify_add_watch(creations, folder.c_str(), IN_CREATE) < 0)
    return;
  std::vector<std::string> arguments = call.arguments;
  arguments.insert(arguments.end(), {"-dumpdir", folder + "/", "-dumpbase", "d", "-fdump-tree-all",
                                     "-fdump-rtl-all", "-fdump-noaddr", "-fdump-unnumbered"});
  const pid_t child = StartCompiler(call, arguments, STDERR_FILENO);
  if (child < 0) return;
  const int status = WaitFor(child);
  if (status == 0) Record(folder, creations);
  fs::remove_all(folder, error);
  EndAs(status, /*signal_as_code=*/false);
}

[[maybe_unused]] const bool kIsRegistered = RegisterTap(TapGcc);

}  // namespace
}  // namespace lockstep::engine
