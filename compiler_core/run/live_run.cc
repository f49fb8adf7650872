#include "compiler_core/run/live_run.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/secrets.h"
#include "catalog/catalog.h"
#include "compiler_core/run/supervisor/plan.h"
#include "compiler_core/trace/reports.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

using wire::Event;

// The most that is read of a file at once. It holds the longest command line that Linux allows.
constexpr off_t kMostRead = 16 << 20;
// Of the command's output, each look keeps this much from the end of each stream.
constexpr size_t kMostOutput = 64 << 10;

}  // namespace

std::string LiveRun::Unread(const std::string& name) const {
  const UniqueFd file(open(absl::StrCat(folder_, "/", name).c_str(), O_RDONLY | O_CLOEXEC));
  const off_t start = consumed_.contains(name) ? consumed_.at(name) : 0;
  std::string text(std::clamp<off_t>(lseek(file.get(), 0, SEEK_END) - start, 0, kMostRead), '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), start), 0));
  return text;
}

std::string LiveRun::TakeLines(const std::string& name, bool has_ended) {
  std::string text = Unread(name);
  if (!has_ended) text.resize(text.rfind('\n') + 1);
  consumed_[name] += std::ssize(text);
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

void LiveRun::ReadEvents(RunNews& news) {
  const std::string log = Unread(wire::kEventFile);
  Event event{};
  for (std::string_view rest = log; rest.size() >= sizeof event; rest.remove_prefix(event.size)) {
    memcpy(&event, rest.data(), sizeof event);
    if (event.size < sizeof event || event.size > rest.size()) break;
    consumed_[wire::kEventFile] += event.size;
    if (event.type == Event::kExit)
      compiled_ += static_cast<int>(compiling_.erase(event.values[0]));
    if (event.type != Event::kStart) continue;
    const std::vector<std::string_view> strings =
        absl::StrSplit(rest.substr(sizeof event, event.size - sizeof event), '\0');
    const auto is_compiler = [&](const Manifest* probe) {
      return IsAnyTool(probe->programs, BaseName(strings[0]));
    };
    if (in_compiler_.contains(event.values[0])) {
      in_compiler_.insert(event.process);
    } else if (std::ranges::any_of(Probes(), is_compiler)) {
      in_compiler_.insert(event.process);
      compiling_.insert(event.process);
    }
    for (size_t i = 2 + event.values[1]; reads_output_ && i < strings.size(); ++i) {
      if (IsSecretName(strings[i].substr(0, strings[i].find('='))))
        news.secrets.emplace_back(strings[i]);
    }
  }
}

RunNews LiveRun::Look(bool has_ended) {
  RunNews news;
  // The output is read before the events, so that every secret in it is known.
  for (const char* name : {kStdoutFile, kStderrFile}) {
    std::string lines = reads_output_ ? TakeLines(name, has_ended) : "";
    if (lines.size() > kMostOutput)
      lines.replace(0, lines.find('\n', lines.size() - kMostOutput), "[...]");
    news.output += lines;
  }
  for (int64_t before = -1; before != consumed_[wire::kEventFile];) {
    before = consumed_[wire::kEventFile];
    ReadEvents(news);
  }
  for (const auto& [test, outcome] : ParseReports(TakeLines(wire::kReportFile, false)).tests) {
    if (outcome != TestOutcome::kUnreached) tests_.insert(test);
  }
  news.tests = static_cast<int>(tests_.size());
  news.units = compiled_;
  for (const std::string& name : ListDirectory(absl::StrCat(folder_, "/", wire::kStageFolder))
                                     .value_or(std::vector<std::string>())) {
    news.units += in_compiler_.contains(std::strtoull(name.c_str(), nullptr, 10)) ? 0 : 1;
  }
  return news;
}

}  // namespace lockstep::engine
