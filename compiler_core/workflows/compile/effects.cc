#include "compiler_core/workflows/compile/effects.h"

#include <sys/stat.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "proto/files.h"

namespace lockstep::engine {
namespace {

using lookup_log::Kind;

// What happened to the file that lies at one path.
struct History {
  // The compile gave it all its content.
  bool is_new = false;
  bool updated = false;
  bool altered = false;
  mode_t mode = 0;
  int64_t modified = 0;
};

using Histories = std::map<std::string, History, std::less<>>;

Histories ReadHistories(std::span<const LookupRecord> records) {
  Histories histories;
  History removed;
  for (const LookupRecord& record : records) {
    const auto history = [&]() -> History& { return histories[std::string(record.text)]; };
    if (record.kind == Kind::kOverwrite || record.kind == Kind::kCreate) {
      history().is_new = true;
    } else if (record.kind == Kind::kUpdate) {
      history().updated = history().updated || !history().is_new;
    } else if (record.kind == Kind::kAlter) {
      history().altered = true;
    } else if (record.kind == Kind::kChmod) {
      history();
    } else if (record.kind == Kind::kRemove) {
      // Nobody else has a file open that the compile makes at this path later.
      removed = std::exchange(history(), {.is_new = true});
    } else if (record.kind == Kind::kRename) {
      // An old file keeps its time under the new name.
      history() = {.is_new = true,
                   .altered = removed.altered || !(removed.is_new || removed.updated)};
    } else if (record.kind == Kind::kFinal) {
      const std::string text(record.text);
      char* rest = nullptr;
      History& last = histories[text.substr(text.find('/'))];
      last.mode = strtoul(text.c_str(), &rest, 8);
      last.modified = strtoll(rest, nullptr, 10);
    }
  }
  return histories;
}

// Deletions come first, inner paths before outer ones. Then come folders, outer ones first; and
// then files from the oldest to the newest, since build tools compare their times.
void SortForReplay(std::vector<v1::File>& artifacts) {
  std::ranges::stable_sort(artifacts, {}, [](const v1::File& file) {
    const auto length = static_cast<int64_t>(file.path().size());
    if (file.kind() == v1::File::ABSENT) return std::pair(0, -length);
    return file.kind() == v1::File::FOLDER ? std::pair(1, length) : std::pair(2, file.modified());
  });
  for (v1::File& file : artifacts) file.clear_modified();
}

bool HasSameContent(const WrittenFile& file, const std::string& path) {
  const absl::StatusOr<std::string> old = ReadFile(path);
  return old.ok() && old == ReadContent(file);
}

void AddEffect(const std::string& path, const History& history, const RunRecord& run,
               CompileEffects& effects) {
  const v1::File old = Examine(path);
  v1::File file;
  file.set_path(path);
  if (history.mode == 0) {
    if (old.kind() != v1::File::ABSENT || old.special()) effects.artifacts.push_back(file);
    return;
  }
  const auto cannot_replay = [&](std::string_view action) {
    effects.not_replayable = absl::StrCat("it ", action, " ", path);
  };
  if (history.updated) cannot_replay("appends to or updates");
  if (history.altered) cannot_replay("sets the time, the owner or another name of");
  if (!history.is_new && !history.updated && !history.altered)
    cannot_replay("sets the permissions of");
  if ((history.mode & (S_ISUID | S_ISVTX)) != 0) cannot_replay("sets special permissions on");
  file.set_permissions(history.mode & 0777);
  file.set_modified(history.modified);
  if (S_ISDIR(history.mode) && old.kind() == v1::File::ABSENT) {
    file.set_kind(v1::File::FOLDER);
    return effects.artifacts.push_back(std::move(file));
  }
  if ((!S_ISREG(history.mode) && !S_ISLNK(history.mode)) || old.kind() == v1::File::FOLDER)
    return cannot_replay("changes the folder or special file");
  const auto written = run.files.find(path);
  if (written == run.files.end()) {
    if (history.is_new) effects.unrepeatable = absl::StrCat("no private view holds ", path);
    return;
  }
  file.set_kind(written->second.is_link ? v1::File::LINK : v1::File::REGULAR);
  file.set_executable(written->second.executable);
  if (written->second.is_link) file.set_target(ReadContent(written->second).value_or(""));
  if (history.is_new || !HasSameContent(written->second, path)) effects.products.insert(path);
  effects.artifacts.push_back(std::move(file));
}

}  // namespace

CompileEffects FindEffects(std::span<const LookupRecord> records, const RunRecord& run,
                           const RunSurroundings& surroundings) {
  CompileEffects effects;
  Histories histories = ReadHistories(records);
  // Where tracing missed a write, the file is still compared.
  for (const auto& [path, file] : run.files) {
    if (!path.starts_with('/') || histories.contains(path)) continue;
    histories[path] = {.is_new = true, .mode = S_IFREG | (file.executable ? 0755U : 0644U)};
    effects.not_replayable = absl::StrCat("it was not seen how it wrote ", path);
  }
  for (const auto& [path, history] : histories) {
    if (!IsWithin(path, surroundings.scratch_folder)) {
      AddEffect(path, history, run, effects);
    } else if (history.mode != 0) {
      // The run had a temporary folder of its own, in place of the user's.
      effects.not_replayable = absl::StrCat("it leaves the temporary file ", BaseName(path));
    }
  }
  for (const LookupRecord& record : records) {
    if (record.kind == Kind::kSideEffect) effects.not_replayable = record.text;
    if (record.kind == Kind::kUnrepeatable) effects.unrepeatable = record.text;
  }
  SortForReplay(effects.artifacts);
  return effects;
}

}  // namespace lockstep::engine
