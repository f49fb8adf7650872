#include "compiler_core/run/scratch_keeper.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/run/supervisor/plan.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine {
namespace {

namespace fs = std::filesystem;

// The size of a run is unknown until one has ended. The first batch has as many runs as a usual
// check.
constexpr size_t kFirstBatch = 4;
constexpr int kMostWitnesses = 4;
// If outputs have random names, every run has some that no other has. Without this limit, all runs
// would count as witnesses.
constexpr int kMostWitnessesOfNewNames = 2;
// What a run printed may go into the report. So standard error, and the standard output of a failed
// run, are kept up to this size.
constexpr uint64_t kLargestKeptMessage = 1 << 20;

int64_t Nanoseconds(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

int64_t Now(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return Nanoseconds(now);
}

// The plain files below a folder. Follows no link.
std::vector<std::string> FilesBelow(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    std::error_code ignored;
    if (!entry->is_symlink(ignored) && entry->is_regular_file(ignored))
      files.push_back(entry->path());
  }
  return files;
}

std::optional<ContentDigest> DigestAt(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  ContentDigest digest;
  return file.valid() && DigestFile(file.get(), {}, &digest) ? std::optional(digest) : std::nullopt;
}

// Replaces `path` with a hard link to `original`. If that fails, `path` stays as it was.
bool ReplaceWithLink(const std::string& original, const std::string& path) {
  const std::string draft = absl::StrCat(DirectoryName(path), "/.lockstep-link");
  if (link(original.c_str(), draft.c_str()) != 0) return false;
  const bool replaced = rename(draft.c_str(), path.c_str()) == 0;
  unlink(draft.c_str());  // A rename between two links to one file leaves both.
  return replaced;
}

}  // namespace

ScratchKeeper::ScratchKeeper(Runner& runner, OutputDigests outputs, uint64_t allowance)
    : runner_(runner),
      outputs_(std::move(outputs)),
      allowance_(allowance),
      started_(Now(CLOCK_REALTIME_COARSE)) {}

absl::StatusOr<std::vector<Run>> ScratchKeeper::RunAll(std::span<const RunRequest> requests) {
  for (const RunRequest& request : requests) {
    for (const auto& [path, location] : request.job->inputs) inputs_.insert(location);
  }
  std::vector<Run> all;
  while (!requests.empty()) {
    MakeRoom();
    const std::span<const RunRequest> batch =
        requests.first(std::min(BatchSize(), requests.size()));
    ASSIGN_OR_RETURN(const std::vector<Run> runs, runner_.RunAll(batch));
    for (size_t i = 0; i < runs.size(); ++i) {
      // The files of a bare run may be handed to the user, and so stay exactly as they are.
      if (!batch[i].bare && !runs[i]->folder.empty()) Admit(batch[i], runs[i]);
      all.push_back(runs[i]);
    }
    requests = requests.subspan(batch.size());
  }
  return all;
}

size_t ScratchKeeper::BatchSize() const {
  const size_t at_once = width();
  if (largest_run_ == 0) return std::max(kFirstBatch, at_once);
  std::error_code error;
  const uint64_t room = fs::space(place_, error).available / 2;
  return std::max<size_t>(2,
                          std::min<uint64_t>(std::max<uint64_t>(at_once, allowance_ / largest_run_),
                                             room / largest_run_));
}

void ScratchKeeper::Admit(const RunRequest& request, const Run& run) {
  entries_.push_back(std::make_shared<Entry>(Entry{run, absl::HashOf(request.hidden)}));
  place_ = DirectoryName(run->folder);
  const auto inside = [&](std::string_view name) { return absl::StrCat(run->folder, "/", name); };

  // The run's folders also hold files that the record does not list, such as inputs that were
  // opened for writing and left unchanged. The probes' reports lie elsewhere, and are always kept.
  std::map<std::string, std::optional<ContentDigest>> files;
  for (const char* folder : {"layers", "copied", "around", "tmp", wire::kRetiredFolder}) {
    for (std::string& path : FilesBelow(inside(folder))) files[std::move(path)];
  }
  for (const char* name : {wire::kEventFile, wire::kControlFile}) files[inside(name)];
  for (const auto& [path, file] : run->files) {
    if (!file.is_link && IsWithin(file.location, run->folder)) files[file.location] = file.digest;
  }
  for (const FileVersion& file : run->trace.files) {
    const auto found = file.survives ? files.end() : files.find(run->LocationOf(file));
    if (found != files.end()) found->second = file.digest;
  }

  uint64_t bytes = 0;
  for (const char* name : {kStdoutFile, kStderrFile}) {
    const std::string path = inside(name);
    std::error_code error;
    const bool is_message = (run->exit_code != 0 || name == kStderrFile) &&
                            fs::file_size(path, error) <= kLargestKeptMessage;
    bytes += AddFile(path, files[path], /*can_drop=*/!is_message);
    files.erase(path);
  }
  for (const auto& [path, digest] : files) bytes += AddFile(path, digest, /*can_drop=*/true);
  for (const std::string& path : FilesBelow(inside(wire::kStageFolder)))
    bytes += AddFile(path, DigestAt(path), /*can_drop=*/false);
  largest_run_ = std::max(largest_run_, bytes);
}

uint64_t ScratchKeeper::AddFile(const std::string& path, const std::optional<ContentDigest>& digest,
                                bool can_drop) {
  struct stat info{};
  if (lstat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return 0;
  const uint64_t bytes = info.st_blocks * uint64_t{512};
  // When a unit is rerun alone, its inputs keep their mode and any time that the command set
  // explicitly. So files that differ in those cannot share an inode.
  const int64_t time = Nanoseconds(info.st_mtim);
  const bool is_new = time >= started_ && time <= Now(CLOCK_REALTIME);
  const Key own = {++unshared_files_, 0, 0, 0};
  // A file that already has several links may share its inode with one of the user's, so it is
  // never shared.
  Content* content = &contents_[digest && info.st_nlink == 1 ? Key(digest->low, digest->high,
                                                                   info.st_mode, is_new ? 0 : time)
                                                             : own];
  std::erase_if(content->links, [](const auto& link) { return link.first->run.expired(); });
  if (!content->links.empty()) {
    if (!ReplaceWithLink(content->links.back().second, path)) {
      content = &contents_[own];
    } else if (is_new) {
      // Linking updates the ctime. The supervisor takes an mtime that lies long before the ctime as
      // set by the command, so update the mtime too.
      utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    }
  }
  content->can_drop = can_drop && (content->links.empty() || content->can_drop);
  content->bytes = bytes;
  content->links.emplace_back(entries_.back(), path);
  return bytes;
}

// Marks the runs that the report may show. A check compares its first successful run with each
// later one, and names the first that differs in an output. So the witnesses are the runs that
// produce the first or second version of an output, and the first run that failed. A check starts
// over when it hides files, so each set of hidden files (`view`) has its own witnesses.
void ScratchKeeper::ChooseWitnesses(size_t view) {
  std::map<std::string, std::set<uint64_t>> versions;
  int witnesses = 0;
  int for_new_names = 0;
  bool has_failure = false;
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry->view != view) continue;
    const Run run = entry->run.lock();
    if (!run->succeeded()) {
      entry->is_witness = !std::exchange(has_failure, true);
      continue;
    }
    entry->is_witness = false;
    if (witnesses == kMostWitnesses) continue;
    if (!entry->outputs) entry->outputs = outputs_(*run);
    bool new_name = witnesses == 0;
    for (const auto& [name, digest] : *entry->outputs) {
      const auto known = versions.find(name);
      new_name = new_name || known == versions.end();
      if (known != versions.end() && known->second.size() == 1 && !known->second.contains(digest))
        entry->is_witness = true;
    }
    if (new_name && for_new_names++ < kMostWitnessesOfNewNames) entry->is_witness = true;
    if (!entry->is_witness) {
      // This run shows nothing new, and will not in a later call either, so free its digests.
      entry->outputs->clear();
      continue;
    }
    ++witnesses;
    for (const auto& [name, digest] : *entry->outputs) versions[name].insert(digest);
  }
}

void ScratchKeeper::MakeRoom() {
  // A RunRecord deletes its folder when it is destroyed, so forget the files of such runs.
  if (std::erase_if(entries_, [](const auto& entry) { return entry->run.expired(); }) != 0) {
    for (const std::shared_ptr<Entry>& entry : entries_) entry->outputs.reset();
    for (auto& [key, content] : contents_)
      std::erase_if(content.links, [](const auto& link) { return link.first->run.expired(); });
  }
  std::erase_if(contents_, [](const auto& entry) { return entry.second.links.empty(); });
  uint64_t total = 0;
  for (const auto& [key, content] : contents_) total += content.bytes;
  if (total <= allowance_) return;

  std::set<size_t> views;
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (views.insert(entry->view).second) ChooseWitnesses(entry->view);
  }
  std::vector<Content*> spare;
  total = 0;
  for (auto& [key, content] : contents_) {
    const auto is_needed = [&](const auto& link) {
      return link.first->is_witness || inputs_.contains(link.second);
    };
    if (!content.can_drop || std::ranges::any_of(content.links, is_needed)) continue;
    spare.push_back(&content);
    total += content.bytes;
  }
  std::ranges::stable_sort(spare, std::greater(), &Content::bytes);
  for (Content* content : spare) {
    if (total <= allowance_) break;
    total -= content->bytes;
    for (const auto& [entry, path] : content->links) unlink(path.c_str());
    content->links.clear();
  }
}

}  // namespace lockstep::engine
