// In a check with targets, adds -arch=TARGET to a call of nvcc. A call that already chooses an
// architecture, in its arguments, its options files or nvcc's variables, is left alone.

#include "compiler_core/probes/tap/tap.h"

#include <algorithm>
#include <cstdlib>

#include "compiler_core/trace/raw_file.h"

namespace lockstep::engine {
namespace {

bool TakesOptionsFile(const std::string& flag) {
  return flag == "--options-file" || flag == "-optf";
}

void TapNvcc(const TapCall& call) {
  if (!call.resolved.ends_with("/nvcc") || call.directives.target.empty() ||
      call.directives.target == "cpu")
    return;
  std::string options;
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
    if (const char* flags = getenv(name)) options += std::string(" ") + flags;
  }
  for (size_t i = 1; i < call.arguments.size(); ++i) {
    const std::string& word = call.arguments[i];
    const size_t equals = word.find('=');
    if (TakesOptionsFile(call.arguments[i - 1])) {
      options += " " + ReadRaw(word).value_or("");
    } else if (equals != std::string::npos && TakesOptionsFile(word.substr(0, equals))) {
      options += " " + ReadRaw(word.substr(equals + 1)).value_or("");
    } else {
      options += " " + word;
    }
  }
  std::ranges::replace_if(options, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  for (const char* flag :
       {" -arch", " --gpu-architecture", " -gencode", " --generate-code", " --version"}) {
    if (options.find(flag) != std::string::npos) return;
  }
  std::vector<std::string> arguments = call.arguments;
  arguments.push_back("-arch=" + call.directives.target);
  call.Execute(arguments);
}

[[maybe_unused]] const bool kIsRegistered = RegisterTap(TapNvcc);

}  // namespace
}  // namespace lockstep::engine
