#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace lockstep::engine::redo {

// Files from before a check that may have spared the command some of its work. They are hidden
// together in one trial run.
struct Suspect {
  // The most certain first, which is the order of their trials.
  enum class Kind : uint8_t {
    kTargets,  // make or ninja found them up to date.
    kCache,    // They lie in a folder that is named like a cache.
    kReused,   // A program used them, and they may as well be its inputs.
    kFolder,   // A makefile or a script found this folder, and may have left its content alone.
  };

  // What the trial hides.
  std::set<std::string> Hidden() const { return folder.empty() ? files : std::set{folder}; }

  // The smaller suspects to try if this one, as a whole, was not made again. `remade` are those of
  // its files that were. Empty if it is not worth dividing.
  std::vector<Suspect> Divide(const std::set<std::string>& remade) const;

  Kind kind = Kind::kReused;
  // Absolute paths, as the user has them.
  std::set<std::string> files;
  // If not empty, this folder holds all the files, and is hidden in their place. A cache that finds
  // the folder of an entry may expect the entry's files to be there.
  std::string folder;
  // It is part of a suspect of which a trial made nothing again, and so probably an input.
  bool is_doubtful = false;
};

// Groups files by their folder and their ending, since files that are alike tend to share a role.
std::vector<Suspect> GroupAlike(Suspect::Kind kind, const std::set<std::string>& files);

}  // namespace lockstep::engine::redo
