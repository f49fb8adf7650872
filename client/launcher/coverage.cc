#include "client/launcher/coverage.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/zip.h"
#include "client/report/wording.h"
#include "proto/compile_command.h"
#include "proto/files.h"
#include "re2/re2.h"

namespace lockstep::client {
namespace {

namespace fs = std::filesystem;

constexpr size_t kObjectsPerCall = 5000;
constexpr int kMostListed = 1000;

std::string StartOf(const fs::path& path) {
  std::string start(offsetof(Elf64_Ehdr, e_machine), '\0');
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return read(file.get(), start.data(), start.size()) == std::ssize(start) ? start : "";
}

// Whether a file that begins with `start` is a relocatable ELF file, whatever its name, or other
// compiled code with the extension of an object.
bool IsObject(const fs::path& path, std::string_view start) {
  if (start.size() < offsetof(Elf64_Ehdr, e_machine)) return false;
  if (start.starts_with(ELFMAG) && start[EI_NIDENT] + start[EI_NIDENT + 1] == ET_REL) return true;
  static constexpr LazyRE2 kEndings = {R"(\.(?:o|obj|bc|cubin|hsaco|co))"};
  return RE2::FullMatch(path.extension().string(), *kEndings) &&
         (start.starts_with(ELFMAG) || start.starts_with("BC\xC0\xDE") ||
          start.starts_with("__CLANG_OFFLOAD") || start.starts_with("CCOB"));
}

// Whether the folder is git's, an installed Python or conda environment, or one in which a build
// system tests the compiler.
bool IsOutsideBuild(const fs::path& folder) {
  static constexpr LazyRE2 kNames = {R"(\.git|CompilerId\w+|CMakeScratch|CMakeTmp|meson-private)"};
  std::error_code error;
  return RE2::FullMatch(folder.filename().string(), *kNames) ||
         fs::exists(folder / "pyvenv.cfg", error) || fs::exists(folder / "conda-meta", error);
}

// Follows links to other folders, as a build's object folder may be one.
absl::StatusOr<std::vector<std::string>> FindFiles(const std::string& directory) {
  std::vector<std::string> paths;
  std::vector<std::string> folders = {directory};
  for (size_t next = 0; next < folders.size(); ++next) {
    std::error_code error;
    if (!fs::is_directory(folders[next], error)) continue;
    for (fs::recursive_directory_iterator entry(
             folders[next], fs::directory_options::skip_permission_denied, error);
         !error && entry != end(entry); entry.increment(error)) {
      std::error_code vanished;
      const fs::file_type type = entry->symlink_status(vanished).type();
      if (type == fs::file_type::directory && IsOutsideBuild(*entry))
        entry.disable_recursion_pending();
      if (type == fs::file_type::regular) paths.push_back(entry->path());
      if (type != fs::file_type::symlink || next != 0 || !entry->is_directory(vanished)) continue;
      const std::string target = fs::canonical(*entry, vanished);
      const auto overlaps = [&](const std::string& each) {
        return IsWithin(target, each) || IsWithin(each, target);
      };
      if (!vanished && !IsWithin(target, "/usr") && !IsOutsideBuild(target) &&
          std::ranges::none_of(folders, overlaps))
        folders.push_back(target);
    }
    if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot list ", directory));
  }
  std::ranges::sort(paths);
  return paths;
}

// The object files, and those members of static libraries that equal no object file.
absl::StatusOr<std::vector<v1::File>> FindObjects(const std::string& directory) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FindFiles(directory));
  std::vector<v1::File> objects;
  std::vector<std::string> libraries;
  std::set<std::string> contents;
  const auto is_new = [&](const v1::File& file) {
    return contents.insert(absl::StrJoin(file.chunks(), "")).second;
  };
  for (const std::string& path : paths) {
    const std::string start = StartOf(path);
    if (start.starts_with("!<arch>\n")) libraries.push_back(path);
    if (!IsObject(path, start)) continue;
    RETURN_IF_ERROR(AddContent(objects.emplace_back(Examine(path))));
    is_new(objects.back());
  }
  for (const std::string& library : libraries) {
    const absl::Status status =
        ReadStaticLibrary(library, [&](const std::string& name, std::string_view bytes) {
          v1::File member;
          member.set_path(absl::StrCat(library, "(", name, ")"));
          for (size_t at = 0; at < bytes.size(); at += kChunkBytes)
            member.add_chunks(BlobId(bytes.substr(at, kChunkBytes)));
          if (IsObject(name, bytes) && is_new(member)) objects.push_back(std::move(member));
        });
    // A damaged library may hold any object, and is listed as a whole.
    if (!status.ok()) RETURN_IF_ERROR(AddContent(objects.emplace_back(Examine(library))));
  }
  return objects;
}

void AddCompiles(const auto& compiles, std::string& report) {
  for (const v1::Coverage::Compile& compile : compiles) {
    absl::StrAppend(&report, "  ", OneLine(compile.output()), "   (",
                    compile.check() != 0 ? absl::StrCat("check ", compile.check())
                                         : "in the client's own database",
                    ")\n");
  }
}

}  // namespace

absl::StatusOr<v1::Coverage> FetchCoverage(const Endpoint& server, const std::string& directory) {
  ASSIGN_OR_RETURN(const std::vector<v1::File> objects, FindObjects(directory));
  v1::Coverage coverage;
  for (size_t first = 0; first == 0 || first < objects.size(); first += kObjectsPerCall) {
    v1::GetCoverageRequest request;
    request.set_directory(directory);
    for (size_t i = first; i < std::min(first + kObjectsPerCall, objects.size()); ++i)
      *request.add_objects() = objects[i];
    ASSIGN_OR_RETURN(v1::Coverage part, server.Call(&v1::CheckService::Stub::GetCoverage, request));
    if (first == 0) {
      coverage = std::move(part);
      continue;
    }
    coverage.set_unseen(coverage.unseen() + part.unseen());
    for (const std::string& path : part.unseen_objects()) {
      if (coverage.unseen_objects_size() < kMostListed) coverage.add_unseen_objects(path);
    }
  }
  return coverage;
}

std::string CoverageReport(const v1::Coverage& coverage, const std::string& directory) {
  const uint32_t checked = coverage.deterministic() + coverage.nondeterministic();
  std::string report =
      coverage.compiles() == 0
          ? absl::StrCat("No compile in ", OneLine(directory), " is on record.\n")
          : absl::StrCat(checked, " of ", Counted(coverage.compiles(), "compile"), " checked (",
                         uint64_t{100} * checked / coverage.compiles(),
                         "%): ", coverage.deterministic(), " deterministic, ",
                         coverage.nondeterministic(), " not\n");
  AddCompiles(coverage.failures(), report);
  if (coverage.incomplete() != 0)
    absl::StrAppend(&report, Counted(coverage.incomplete(), "compile"), " INCOMPLETE:\n");
  AddCompiles(coverage.incomplete_compiles(), report);
  if (coverage.unseen() != 0) {
    absl::StrAppend(&report, Counted(coverage.unseen(), "object"),
                    " not made by any 'lockstep compile' on record:\n");
  }
  for (const std::string& path : coverage.unseen_objects())
    absl::StrAppend(&report, "  ", OneLine(path), "\n");
  return report;
}

int CoverageExitCode(const v1::Coverage& coverage) {
  if (coverage.nondeterministic() != 0) return 1;
  return coverage.deterministic() != 0 && coverage.incomplete() == 0 && coverage.unseen() == 0 ? 0
                                                                                               : 3;
}

v1::CompileResult ExpectedOutputs(const v1::CompileRequest& request) {
  const CompileCommand command(request);
  std::vector<std::string> paths = command.outputs;
  const auto has = [&](const char* flag) {
    return std::ranges::count(command.arguments, flag) != 0;
  };
  // Without -o, each source gives an object of its own name in the working directory.
  for (const std::string& word :
       has("-c") && !has("-o") ? command.arguments : std::vector<std::string>()) {
    if (const fs::path source = word; !word.starts_with('-') && source.has_extension())
      paths.push_back(command.directory / source.filename().replace_extension(".o"));
  }
  v1::CompileResult result;
  for (const std::string& path : paths) {
    std::error_code error;
    const std::string real = fs::weakly_canonical(path, error);
    if (error || path.ends_with('/') || IsWithin(real, "/dev") || IsWithin(real, "/proc")) continue;
    v1::File& file = *result.add_artifacts();
    file.set_path(real);
    file.set_kind(v1::File::REGULAR);
  }
  return result;
}

}  // namespace lockstep::client
