#pragma once

// A receipt lets the next identical `lockstep compile` skip the database.
//
// The launcher leaves one after it has served a plain result from the local cache, or has put one
// there. The receipt has the files to write, and the facts about this machine on which the result
// rests. If every fact is observed again, the launcher would serve the same result. The facts are
// stricter than the cache's, so a receipt that fails only costs the time of an ordinary hit.
//
// Receipts lie in a folder beside the database, which may be deleted at any time. This is guest
// code, and needs libc alone.

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::client {

struct Fact {
  enum class Kind : char {
    // This process's arguments, folder, user, umask and inherited descriptors.
    kCall = 'c',
    // Whether the subject, in seconds since 1970, is still to come.
    kBefore = 'b',
    // The variables whose names are, or match, one of the subject's lines.
    kVariables = 'v',
    // The rest are of a path. Its type, and the target of a link:
    kType = 't',
    // Its inode and time of birth:
    kIdentity = 'i',
    // Its inode, size, permissions and times:
    kStamp = 's',
    // Its type, permissions and content:
    kContent = 'd',
  };

  // The fact as it is now.
  static Fact Observe(Kind kind, std::string subject = "");

  Kind kind;
  std::string subject;
  // A digest of what was observed.
  std::string value;
};

struct Receipt {
  struct File {
    std::string path;
    unsigned permissions = 0;
    std::string content;
  };

  std::string Encode() const;

  std::vector<Fact> facts;
  std::vector<File> files;
  // For standard error.
  std::string message;
};

std::string ReceiptFolder(std::string_view database);
// The path for the receipt of the compile that last wrote `output`. Outputs share a fixed number of
// paths, which bounds the folder's size.
std::string ReceiptOfOutput(std::string_view database, std::string_view output);
// The path of a link to the receipt for this process's call. Calls share paths in the same way.
std::string ReceiptOfCall(std::string_view database);

// If the receipt at `path` holds, writes its files and its message, and returns true. Otherwise the
// compile is still to be done.
bool Redeem(const std::string& path);

}  // namespace lockstep::client
