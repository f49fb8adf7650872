#include "compiler_core/run/view.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"

namespace lockstep::engine {

std::optional<Cover> View::At(std::string_view path) const {
  const auto found = covers.find(path);
  return found != covers.end() ? std::optional(found->second) : std::nullopt;
}

std::string_view View::OwnerOf(std::string_view path) const {
  while (path.size() > 1 && !covers.contains(path)) path = DirectoryName(path);
  return path.starts_with('/') ? path : "/";
}

Cover View::Of(std::string_view path) const {
  const std::string_view owner = OwnerOf(path);
  const Cover cover = At(owner).value_or(Cover::kReadOnly);
  if (cover != Cover::kSplit || owner == path) return cover;
  const std::string entry(path.substr(0, path.find('/', owner.size() + 1)));
  struct stat info{};
  // An entry that is itself a symbolic link is copied, since readlink on a link to it would give
  // another answer.
  const bool is_link_to_real = linked && lstat(entry.c_str(), &info) == 0 && !S_ISLNK(info.st_mode);
  return is_link_to_real ? Cover::kReadOnly : Cover::kCopy;
}

bool View::IsPrivate(std::string_view path) const {
  const Cover cover = Of(path);
  return cover != Cover::kReadOnly && cover != Cover::kWritable;
}

bool View::IsCopied(std::string_view path) const {
  const Cover cover = Of(path);
  return cover == Cover::kCopy || cover == Cover::kSplit;
}

void View::SplitDownTo(std::string_view folder) {
  if (folder != "/") SplitDownTo(DirectoryName(folder));
  if (Of(folder) != Cover::kCopy) covers[std::string(folder)] = Cover::kSplit;
}

void View::ClearBelow(std::string_view folder) {
  std::erase_if(covers, [&](const auto& entry) {
    const auto& [path, cover] = entry;
    std::error_code error;
    return path != folder && IsWithin(path, folder) && cover != Cover::kWritable &&
           !std::filesystem::is_other(path, error);
  });
}

}  // namespace lockstep::engine
