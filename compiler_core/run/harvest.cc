#include "compiler_core/run/harvest.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/status_macros.h"

namespace lockstep::engine {

absl::Status Harvest(const std::string& location, const std::string& path,
                     const TemporaryNames& names, RunRecord& record) {
  struct stat info{};
  if (lstat(location.c_str(), &info) != 0) {
    return errno == ENOENT ? absl::OkStatus() : FileError("examine", location);
  }
  if (S_ISDIR(info.st_mode)) {
    if ((info.st_mode & S_IRWXU) != S_IRWXU) chmod(location.c_str(), S_IRWXU);
    ASSIGN_OR_RETURN(const std::vector<std::string> entries, ListDirectory(location));
    if (!path.empty()) record.folders.push_back(path);
    for (const std::string& name : entries) {
      RETURN_IF_ERROR(Harvest(location + "/" + name, path + "/" + name, names, record));
    }
    return absl::OkStatus();
  }

  WrittenFile file{.location = location, .is_link = S_ISLNK(info.st_mode)};
  if (file.is_link) {
    ASSIGN_OR_RETURN(const std::string target, ReadContent(file));
    file.digest = DigestContent(target, names);
  } else if (S_ISREG(info.st_mode)) {
    file.executable = (info.st_mode & S_IXUSR) != 0;
    if ((info.st_mode & S_IRUSR) == 0) chmod(location.c_str(), S_IRUSR);
    const UniqueFd content(open(location.c_str(), O_RDONLY | O_CLOEXEC));
    if (!content.valid() || !DigestFile(content.get(), names, &file.digest)) {
      return FileError("read", location);
    }
  } else {
    return absl::OkStatus();  // A pipe, a socket, or an overlay's mark for a deleted file.
  }
  record.files[path] = std::move(file);
  return absl::OkStatus();
}

void DropUnchanged(const TemporaryNames& names, const std::set<std::string>& hidden,
                   RunRecord& record) {
  RunTrace& trace = record.trace;
  std::erase_if(record.files, [&](const auto& entry) {
    const auto& [path, file] = entry;
    const auto version = trace.latest.find(path);
    const bool maybe_rewritten = version != trace.latest.end()
                                     ? !trace.files[version->second].continues_input
                                     : !trace.unseen_programs.empty();
    if (maybe_rewritten || file.is_link || path == "-" || LiesInAny(path, hidden)) return false;
    const UniqueFd original(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    ContentDigest digest;
    return original.valid() && DigestFile(original.get(), names, &digest) &&
           digest.SameBytes(file.digest);
  });
}

void TraceStandardOutput(RunTrace& trace) {
  // The trace does not say which process printed. If a traced compiler wrote no file, its result
  // must have gone to standard output, so it is taken as the writer. Otherwise any process whose
  // output was not redirected may be.
  FileVersion version{.path = "-"};
  std::vector<FileVersion::Writer> compilers;
  for (int index = 0; index < std::ssize(trace.processes); ++index) {
    const Process& process = trace.processes[index];
    if (process.forked || process.output != 0 || process.silenced) continue;
    version.writers.push_back({index, /*inherited=*/true});
    if (!process.stage_files.empty() && process.writes.empty())
      compilers.push_back({index, /*inherited=*/true});
  }
  if (version.writers.empty()) return;
  if (!compilers.empty()) version.writers = std::move(compilers);
  const int file = trace.latest["-"] = static_cast<int>(trace.files.size());
  trace.files.push_back(std::move(version));
  trace.processes[trace.AuthorOf(file)].writes.push_back(file);
}

void LinkSurvivors(RunRecord& record) {
  for (const auto& [path, index] : record.trace.latest) {
    const auto found = record.files.find(path);
    if (found == record.files.end() || found->second.is_link) continue;
    FileVersion& version = record.trace.files[index];
    version.digest = found->second.digest;
    version.survives = true;
  }
}

}  // namespace lockstep::engine
