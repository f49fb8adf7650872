#pragma once

// What one launcher process leaves for the next ones: empty files in a folder beside the database.
// A build starts a launcher for each source, so this is how they say a thing once between them, and
// hash a large compiler once. The folder may be deleted at any time, or be impossible to create.

#include <string>
#include <string_view>
#include <utility>

namespace lockstep::client {

class Marks {
 public:
  // With an empty `folder`, nothing is remembered.
  explicit Marks(std::string folder = "") : folder_(std::move(folder)) {}

  bool Has(std::string_view fact) const;
  void Add(std::string_view fact) const;
  void Remove(std::string_view fact) const;

  // Adds the fact, and says whether ten minutes have passed since any process last did. A build
  // that keeps meeting the same fact so hears of it once.
  bool IsNews(std::string_view fact) const;

 private:
  std::string PathOf(std::string_view fact) const;
  // False if the mark was there already.
  bool Create(std::string_view fact) const;

  std::string folder_;
};

// The message with each path cut down to its folder, so that the files of one build share it.
std::string TopicOf(std::string_view message);

}  // namespace lockstep::client
