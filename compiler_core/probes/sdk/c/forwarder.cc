// The part of the preloaded library that lockstep_probe.h looks up. It loads liblockstep_probe.so
// (recorder.cc) on demand, so that other processes do not pay for a C++ library.

#include "compiler_core/run/preload/heap.h"
#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

extern "C" [[gnu::visibility("default")]] const void* LockstepConnectProbe(int api) {
  if (!InRun()) return nullptr;
  const ErrnoKeeper keeper;
  PathBuffer path;
  const std::string_view tap = Shared().tap;
  path << std::string_view(tap.data(), tap.size() - BaseName(tap).size()) << "liblockstep_probe.so";
  LockstepPauseHeap(1);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* entry = library != nullptr ? dlsym(library, "LockstepConnectProbe") : nullptr;
  LockstepPauseHeap(-1);
  return entry != nullptr ? reinterpret_cast<const void* (*)(int)>(entry)(api) : nullptr;
}

}  // namespace lockstep::engine::preload
