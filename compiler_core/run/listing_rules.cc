#include "compiler_core/run/listing_rules.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/statfs.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/files.h"
#include "compiler_core/run/control.h"

namespace lockstep::engine {
namespace {

// ext4 lists by a hash of the name. Every other file system is taken to list by creation.
char RuleFor(bool is_ext4) { return is_ext4 ? Control::kListsByName : Control::kListsByCreation; }

// Sorted in descending order, so that a folder comes before its parents and the innermost rule
// wins.
using Rules = std::map<std::string, char, std::greater<>>;

Rules RulesOfMounts() {
  Rules rules = {{"", Control::kListsByCreation}};
  FILE* table = setmntent("/proc/self/mounts", "re");
  if (table == nullptr) return rules;
  char buffer[2 * PATH_MAX];
  for (mntent mount{}; getmntent_r(table, &mount, buffer, sizeof buffer) != nullptr;) {
    const std::string point = mount.mnt_dir;
    if (hasmntopt(&mount, MNTOPT_RO) == nullptr && !IsWithin(point, "/proc") &&
        !IsWithin(point, "/sys")) {
      rules[point == "/" ? "" : point] = RuleFor(std::string_view(mount.mnt_type) == "ext4");
    }
  }
  endmntent(table);
  return rules;
}

}  // namespace

std::string ListingRules(const std::string& tree, const std::string& shown_tree, size_t room) {
  Rules rules = RulesOfMounts();
  struct statfs disk{};
  rules[shown_tree] = RuleFor(statfs(tree.c_str(), &disk) == 0 && disk.f_type == EXT4_SUPER_MAGIC);
  const auto text_of = [](const Rules& chosen) {
    std::string text;
    for (const auto& [folder, rule] : chosen) text.append(1, rule).append(folder).push_back('\0');
    return text;
  };
  const std::string text = text_of(rules);
  // If there are too many mounts to list, the rule of the tree's file system applies everywhere.
  return text.size() < room ? text : text_of({{"", rules[shown_tree]}});
}

}  // namespace lockstep::engine
