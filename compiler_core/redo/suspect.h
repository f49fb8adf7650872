#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace lockstep::engine::redo {

// Files from before a check that may have spared the command some of its work. They are hidden
// together in one trial run.
struct Suspect {
  // From the most certain to the least, which is the order in which they are tried.
  enum class Kind : uint8_t {
    kTargets,        // make or ninja found them up to date.
    kConfiguration,  // A build that does not find them configures its folder again.
    kCache,          // They lie in a folder that is named like a cache.
    kReused,         // A program used them, but they could just as well be its inputs.
    kObjects,  // They are compiled, and a compiler or a plain tool read them without making them.
    kFolder,   // A makefile or a script found this folder, and may have left its content alone.
  };

  // What the trial hides.
  std::set<std::string> Hidden() const { return folder.empty() ? files : std::set{folder}; }

  // Returns the smaller suspects to try if a trial did not make all of this one again. `remade` are
  // the files that it did make. A folder is divided into its subfolders and loose files. A set of
  // files is divided by whether they were remade, else by extension, else into halves or single
  // files, or the newest of many. Returns nothing if the suspect is not worth dividing.
  std::vector<Suspect> Divide(const std::set<std::string>& remade) const;

  Kind kind = Kind::kReused;
  // Absolute paths, as the user has them.
  std::set<std::string> files;
  // If not empty, this folder contains all the files, and is hidden as a whole. A cache that finds
  // the folder of an entry may fail if the files in it are missing.
  std::string folder;
  // Set if this is part of a larger suspect of which a trial made nothing again. It is then
  // probably an input.
  bool is_doubtful = false;
};

// Groups files by their folder and their ending, since files that are alike tend to share a role.
std::vector<Suspect> GroupAlike(Suspect::Kind kind, const std::set<std::string>& files);

}  // namespace lockstep::engine::redo
