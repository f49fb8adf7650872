#pragma once

#include <string>

#include "proto/check.pb.h"

namespace lockstep::client {

// FIXED or NOT_FIXED, what became of each finding, and any commands. The patch is left out.
std::string FixReport(const v1::Fix& fix);

// The files' diffs as one patch.
std::string PatchOf(const v1::Fix& fix);

// The line that says where a file's diff applies, or "" if that is in `folder`, as for the file
// before it. Updates `folder`, which starts empty.
std::string FolderComment(const v1::Fix::File& file, std::string& folder);

// Whether the file's change is stored byte for byte, with no secret masked and no byte escaped.
bool IsExact(const v1::Fix::File& file);
// Whether the stored changes of the tree's files, with nothing else, make the check pass.
bool IsWholeInFiles(const v1::Fix& fix);

// Whether the finding has a line to edit or a remedy to add, and so `lockstep fix` may remove it.
bool MayBeFixed(const v1::Finding& finding);

}  // namespace lockstep::client
