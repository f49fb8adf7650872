#pragma once

// Facts that one launcher process leaves for later ones. A build starts a launcher for each source
// file, and this lets them print a warning once, and hash a large compiler once, between them.
//
// A fact is any string, such as "unix:/run/lockstep.sock is down". It is stored as an empty file,
// named by its hash, in a folder beside the database. The folder may be deleted at any time, or be
// impossible to create; that only causes repeated work and repeated warnings.

#include <string>
#include <string_view>
#include <utility>

#include "proto/compile.pb.h"

namespace lockstep::client {

class FactCache {
 public:
  // With an empty `folder`, nothing is remembered.
  explicit FactCache(std::string folder = "") : folder_(std::move(folder)) {}

  bool Has(std::string_view fact) const;
  void Add(std::string_view fact) const;
  void Remove(std::string_view fact) const;

  // Like lockstep::Holds, but a large file is hashed only once while it does not change.
  bool Holds(const v1::File& file) const;

  // Adds the fact, and returns true unless some process did so in the last ten minutes. Each call
  // restarts those ten minutes, so a build that keeps meeting the same fact announces it once.
  bool ShouldAnnounce(std::string_view fact) const;

 private:
  std::string PathOf(std::string_view fact) const;
  // Returns false if the fact's file already existed.
  bool Create(std::string_view fact) const;

  std::string folder_;
};

// Returns the message with each path cut down to its folder, so that warnings about different files
// of one build count as the same fact.
std::string TopicOf(std::string_view message);

}  // namespace lockstep::client
