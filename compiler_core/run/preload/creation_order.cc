#include "compiler_core/run/preload/creation_order.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler_core/run/preload/hook.h"
#include "compiler_core/run/preload/jobs.h"
#include "compiler_core/trace/wire.h"

namespace lockstep::engine::preload {
namespace {

// Sets `journal` to the path of the folder's journal. Returns false if none is kept for that
// folder: see Control::listing_rules.
bool FindJournal(std::string_view folder, PathBuffer& journal) {
  // Skip the temporary folder: every compiler creates files there, and nothing lists them.
  if (!KeepsCreationOrder() || folder == Shared().temporary_folder) return false;
  const char* rule = Shared().listing_rules;
  while (rule[0] != '\0' && rule[1] != '\0' && !IsWithin(folder, rule + 1))
    rule += strlen(rule) + 1;
  if (rule[0] != Control::kListsByCreation) return false;
  uint64_t hash = 0;
  for (const char c : folder) hash = Mix(hash, c);
  journal << RunFolder() << "/" << wire::kCreatedFolder << "/" << hash;
  return true;
}

// Sorts `entries` by the last position of each name in the journal `names`. Entries that are not in
// the journal come first, in their present order.
void Arrange(std::string_view names, std::span<dirent*> entries) {
  using Ranked = std::pair<size_t, dirent*>;
  const std::span ranked(static_cast<Ranked*>(SystemCalloc(entries.size(), sizeof(Ranked))),
                         entries.size());
  if (ranked.data() == nullptr) return;
  for (size_t i = 0; i < entries.size(); ++i) ranked[i] = {i, entries[i]};
  const auto name_of = [](const dirent* entry) { return std::string_view(entry->d_name); };
  for (size_t start = 0, end = 0; (end = names.find('\0', start)) != std::string_view::npos;
       start = end + 1) {
    const std::string_view name(names.data() + start, end - start);
    const auto entry = std::ranges::lower_bound(entries, name, {}, name_of);
    if (entry != entries.end() && name_of(*entry) == name)
      ranked[entry - entries.begin()].first = entries.size() + start;
  }
  std::ranges::sort(ranked);
  std::ranges::transform(ranked, entries.begin(), &Ranked::second);
  SystemFree(ranked.data());
}

}  // namespace

bool KeepsCreationOrder() { return Shared().listing_rules[0] != '\0'; }

void NoteCreated(std::string_view path) {
  const std::string_view name = BaseName(path);
  PathBuffer journal;
  if (name.size() == path.size() ||
      !FindJournal({path.data(), path.size() - name.size() - 1}, journal)) {
    return;
  }
  PathBuffer record;
  record << name;
  const long file =
      Raw(SYS_openat, AT_FDCWD, journal.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0 || Raw(SYS_write, file, record.c_str(), name.size() + 1) < 0)
    Shared().events_lost = 1;
  if (file >= 0) Raw(SYS_close, file);
}

void ArrangeByCreation(int folder, std::span<dirent*> entries) {
  PathBuffer path;
  PathBuffer journal;
  if (!KeepsCreationOrder() || !path.ReadPathOf(folder) || !FindJournal(path.view(), journal))
    return;
  const long file = Raw(SYS_openat, AT_FDCWD, journal.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const long size = Raw(SYS_lseek, file, 0, SEEK_END);
  const long address = Raw(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file, 0);
  Raw(SYS_close, file);
  if (address <= 0) return;
  NoteListedByCreation(path.view());
  Arrange({reinterpret_cast<const char*>(address), static_cast<size_t>(size)}, entries);
  Raw(SYS_munmap, address, size);
}

}  // namespace lockstep::engine::preload
