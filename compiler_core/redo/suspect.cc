#include "compiler_core/redo/suspect.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/files.h"

namespace lockstep::engine::redo {
namespace {

// If there are more similar files than this and none was made again, they are taken for inputs,
// such as the shards of a model. Only the newest is still tried, since results follow their inputs.
constexpr size_t kMostTriedSingly = 4;

std::string Ending(const std::string& path) { return std::filesystem::path(path).extension(); }

template <typename Key>
std::vector<Suspect> GroupBy(Suspect::Kind kind, const std::set<std::string>& files, Key key) {
  std::map<std::string, Suspect> groups;
  for (const std::string& file : files)
    groups.try_emplace(key(file), Suspect{kind}).first->second.files.insert(file);
  std::vector<Suspect> suspects;
  suspects.reserve(groups.size());
  for (auto& [name, group] : groups) suspects.push_back(std::move(group));
  return suspects;
}

std::string_view DeepestFolderOf(const std::set<std::string>& files) {
  std::string_view folder = DirectoryName(*files.begin());
  while (!IsWithin(*files.rbegin(), folder)) folder = DirectoryName(folder);
  return folder;
}

// Finds the deepest folder that contains all the files. Returns a suspect for each of its
// subfolders, and groups the files that lie directly in it.
std::vector<Suspect> DivideFolder(const Suspect& whole) {
  const std::string_view fork = DeepestFolderOf(whole.files);
  std::set<std::string> loose;
  std::map<std::string, std::set<std::string>> subfolders;
  for (const std::string& file : whole.files) {
    const size_t slash = file.find('/', fork.size() + 1);
    (slash == std::string::npos ? loose : subfolders[file.substr(0, slash)]).insert(file);
  }
  if (subfolders.empty() && fork != whole.folder)
    return {{whole.kind, whole.files, std::string(fork)}};
  std::vector<Suspect> parts = GroupAlike(whole.kind, loose);
  for (auto& [folder, files] : subfolders) parts.push_back({whole.kind, std::move(files), folder});
  return parts;
}

}  // namespace

std::vector<Suspect> GroupAlike(Suspect::Kind kind, const std::set<std::string>& files) {
  return GroupBy(kind, files, [](const std::string& file) {
    return std::string(DirectoryName(file)) + "/*" + Ending(file);
  });
}

std::vector<Suspect> Suspect::Divide(const std::set<std::string>& remade) const {
  if (files.empty()) return {};
  if (!folder.empty()) return DivideFolder(*this);
  if (files.size() == 1) return {};
  if (!remade.empty() && remade.size() < files.size()) {
    Suspect rest{kind};
    std::ranges::set_difference(files, remade, std::inserter(rest.files, rest.files.end()));
    return {{kind, remade}, rest};
  }
  if (std::vector<Suspect> groups = GroupBy(kind, files, Ending); groups.size() > 1) return groups;
  if (kind == Kind::kTargets) {
    const auto middle = std::next(files.begin(), std::ssize(files) / 2);
    return {{kind, {files.begin(), middle}}, {kind, {middle, files.end()}}};
  }
  if (files.size() > kMostTriedSingly) {
    const auto modified = [](const std::string& file) {
      std::error_code error;
      return std::filesystem::last_write_time(file, error);
    };
    return {{kind, {*std::ranges::max_element(files, {}, modified)}}};
  }
  return GroupBy(kind, files, std::identity());
}

}  // namespace lockstep::engine::redo
