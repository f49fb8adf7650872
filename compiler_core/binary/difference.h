#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::engine::binary {

// How two versions of one file differ, for people. Valid UTF-8 and safe for a terminal.
struct Difference {
  // At most 4 lines of at most 200 bytes, most telling first, such as
  // ".symtab FILE symbol  tmpxft_00001a2b_... | tmpxft_00001a4f_...". Never empty if they differ.
  std::vector<std::string> summary;
  // A unified diff: of the text, or of a listing of the parts of a binary that differ.
  // At most 256 KiB.
  std::string diff;
};

struct DifferenceOptions {
  // The names of the two sides in the diff's header.
  std::string first_label = "a";
  std::string second_label = "b";
  // A PATH on which to look for disassemblers.
  std::string search_path;
  // The folder that holds lockstep-describe. Without it, binaries are compared as plain bytes.
  std::string runtime_folder;
  // The paths of two files with just the contents, if there are such. They spare a copy of each.
  std::vector<std::string> files;
  // The summary has a line for each part that differs, up to 1,000.
  bool every_part = false;
  // How long lockstep-describe may take before plain bytes are compared instead.
  std::chrono::milliseconds time_limit = std::chrono::seconds(30);
};

// Detects the format from the content. Accepts any bytes.
Difference DescribeDifference(std::string_view first, std::string_view second,
                              const DifferenceOptions& options = {});

}  // namespace lockstep::engine::binary
