#include "compiler_core/workflows/compile/lookups.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/text.h"
#include "proto/files.h"
#include "re2/re2.h"

namespace lockstep::engine {
namespace {

using lookup_log::Kind;

bool HasChangedSince(const std::string& path, absl::Time start) {
  struct stat info{};
  return lstat(path.c_str(), &info) != 0 || absl::TimeFromTimespec(info.st_ctim) >= start;
}

class Assumptions {
 public:
  explicit Assumptions(const RunSurroundings& run) : run_(run) {}

  void Add(const LookupRecord& record) {
    static constexpr LazyRE2 kTimeTest = {R"([\s"']-(?:nt|ot|N)[\s"'])", RE2::Latin1};
    if (RE2::PartialMatch(ScriptOf(record), *kTimeTest)) a_script_compares_times_ = true;
    switch (record.kind) {
      case Kind::kRead:
      case Kind::kExamine:
      case Kind::kProbe:
      case Kind::kAim:
        return AddLookup(record);
      case Kind::kOverwrite:
      case Kind::kCreate:
      case Kind::kRemove:
      case Kind::kRename:
        return AddReplacement(record);
      case Kind::kChmod:
      case Kind::kAlter:
        // The file is given back whole, so its content counts.
        return AddLookup({Examine(std::string(record.text)).kind() == v1::File::REGULAR
                              ? Kind::kRead
                              : Kind::kProbe,
                          record.text, record.program, record.role});
      case Kind::kFinal:
        // Only the mode of a regular file begins with "10".
        if (const auto use = uses_.find(record.text.substr(record.text.find('/')));
            use != uses_.end())
          use->second.ends_as_file = record.text.starts_with("10");
        return;
      default:
        return;
    }
  }

  void MoveTo(v1::CompileResult& result) && {
    for (auto& [path, use] : uses_) {
      v1::File& file = use.file;
      // A compiler lists temporary files only to remove its own.
      if (path == run_.temporary_folder) use.read = false;
      if (IsPseudoFile(path) || IsReplacedWhateverItWas(use)) continue;
      if (use.read && (file.kind() == v1::File::REGULAR || file.kind() == v1::File::FOLDER)) {
        // The compile could not read the file either, so its content is no input.
        if (!AddContent(file).ok()) file = Examine(path);
        if (HasChangedSince(path, run_.start))
          result.set_uncacheable(ValidUtf8(absl::StrCat(path, " changed during the compile")));
      }
      // If a compiler read the file, an experiment in compile.cc decides whether its time matters.
      const bool examined =
          use.examined_by_shell || use.examined_by_other || (use.examined && !use.read);
      if (file.kind() == v1::File::REGULAR) file.set_size_matters(examined);
      if (!examined && !file.has_content()) file.clear_modified();
      if (file.kind() == v1::File::FOLDER) AddFolderTime(use);
      if (use.read && !use.seen_by_other) file.clear_permissions();
      *result.add_assumed() = std::move(file);
    }
  }

 private:
  // How the run used one path before it replaced it, if it did.
  struct Use {
    v1::File file;
    bool read = false;
    bool examined = false;
    bool examined_by_shell = false;
    bool examined_by_other = false;
    // A program that is no compiler looked at it in any way.
    bool seen_by_other = false;
    bool replaced = false;
    // It was truncated, and so kept its permissions.
    bool overwritten = false;
    bool ends_as_file = false;
  };

  // A folder's time changes with each entry, so it is stated only where it can have been used.
  // Every shell examines its working directory, but can learn a time only by comparing two. The
  // experiment in compile.cc ages both alike and cannot show that, so `size_matters` keeps the time
  // in the key. For any other program, the experiment decides whether the time stays.
  void AddFolderTime(Use& use) const {
    const bool is_compared = use.examined_by_shell && a_script_compares_times_;
    struct stat info{};
    if ((!is_compared && !use.examined_by_other) || lstat(use.file.path().c_str(), &info) != 0)
      return;
    use.file.set_modified(absl::ToUnixNanos(absl::TimeFromTimespec(info.st_mtim)));
    use.file.set_size_matters(is_compared);
  }

  Use& UseOf(const v1::File& file) {
    return uses_.try_emplace(file.path(), Use{.file = file}).first->second;
  }

  bool IsOwnWork(std::string_view path) const {
    if (IsPseudoFile(path) || IsWithin(path, run_.scratch_folder) ||
        IsWithin(path, run_.runtime_folder))
      return true;
    const std::string plain = AbsolutePath(path, "/");
    for (std::string_view at = plain; at.size() > 1; at = DirectoryName(at)) {
      if (const auto use = uses_.find(at); use != uses_.end() && use->second.replaced) return true;
    }
    return false;
  }

  void AddLookup(const LookupRecord& record) {
    if (IsPseudoFile(record.text) || IsWithin(record.text, run_.scratch_folder)) return;
    const v1::File file =
        Resolve(record.text, /*follow_last=*/true, [&](const v1::File& step) { UseOf(step); });
    // A file is absent whether or not its folder exists, but it can be made only if the folder
    // does.
    if (record.kind == Kind::kAim && file.kind() == v1::File::ABSENT)
      AddLookup({Kind::kProbe, DirectoryName(file.path()), record.program, record.role});
    if (record.kind == Kind::kAim || IsOwnWork(file.path())) return;
    Use& use = UseOf(file);
    use.read = use.read || record.kind == Kind::kRead;
    use.seen_by_other = use.seen_by_other || record.role != ToolRole::kCompiler;
    if (record.kind != Kind::kExamine) return;
    use.examined = true;
    use.examined_by_shell = use.examined_by_shell || record.role == ToolRole::kShell;
    use.examined_by_other = use.examined_by_other || record.role == ToolRole::kOther;
  }

  void AddReplacement(const LookupRecord& record) {
    if (IsOwnWork(record.text)) return;
    Use& use = UseOf(Examine(std::string(record.text)));
    use.replaced = true;
    use.overwritten = record.kind == Kind::kOverwrite;
    // Whether these two calls succeed depends on what was at the path before.
    if (record.kind == Kind::kCreate || record.kind == Kind::kRemove)
      use.seen_by_other = use.seen_by_other || record.role != ToolRole::kCompiler;
    // Whether a folder can be removed depends on what is in it.
    use.read = use.read || use.file.kind() == v1::File::FOLDER;
  }

  // Whether the result is the same with any plain file at this path, or none. That is so for the
  // usual old output, which would otherwise make every rebuild a miss.
  bool IsReplacedWhateverItWas(const Use& use) const {
    const v1::File& old = use.file;
    if (!use.replaced || use.read || use.seen_by_other) return false;
    if (old.kind() == v1::File::ABSENT)
      return use.ends_as_file || DirectoryName(old.path()) == run_.temporary_folder;
    return old.kind() == v1::File::REGULAR && use.ends_as_file &&
           (!use.overwritten || old.permissions() == (0666 & ~run_.umask));
  }

  const RunSurroundings& run_;
  std::map<std::string, Use, std::less<>> uses_;
  bool a_script_compares_times_ = false;
};

}  // namespace

void AddAssumptions(std::span<const LookupRecord> records, const RunSurroundings& run,
                    v1::CompileResult& result) {
  Assumptions assumptions(run);
  for (const LookupRecord& record : records) assumptions.Add(record);
  std::move(assumptions).MoveTo(result);
  const auto has = [&](Kind kind) {
    return std::ranges::find(records, kind, &LookupRecord::kind) != records.end();
  };
  if (has(Kind::kUnseen))
    result.set_uncacheable("it asked another process, or some of its reads were not seen");
  if (!has(Kind::kEnd))
    result.set_uncacheable("its reads could not be traced, since ptrace is not allowed");
  if (has(Kind::kUnseen) || !has(Kind::kEnd)) result.set_not_replayable(result.uncacheable());
  result.set_incomplete(!result.uncacheable().empty());
}

std::string ChangedInput(const v1::CompileResult& result, absl::Time start) {
  for (const v1::File& file : result.assumed()) {
    if (file.kind() == v1::File::REGULAR && HasChangedSince(file.path(), start)) return file.path();
  }
  return "";
}

}  // namespace lockstep::engine
