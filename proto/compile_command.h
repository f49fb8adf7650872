#pragma once

// What a compile's command line says, for its client and its worker alike.

#include <string>
#include <vector>

#include "proto/compile.pb.h"

namespace lockstep {

struct CompileCommand {
  // Reads its files of options from this machine.
  explicit CompileCommand(const v1::CompileRequest& request);

  // Whether it may give back a file at this path: in its working directory, or beside an output
  // that it names and with the same stem.
  bool MayWrite(const std::string& path) const;

  std::string directory;
  // After the program, with the words of each file of options in its place.
  std::vector<std::string> arguments;
  // These are absolute, but may lead through links. An output that ends in a slash is a folder.
  std::vector<std::string> option_files;
  std::vector<std::string> outputs;
};

}  // namespace lockstep
