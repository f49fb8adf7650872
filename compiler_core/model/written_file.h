#pragma once

#include <string>

#include "compiler_core/trace/content_digest.h"

namespace lockstep::engine {

struct WrittenFile {
  bool SameAs(const WrittenFile& other) const {
    return digest.SameBytes(other.digest) && is_link == other.is_link &&
           executable == other.executable;
  }

  // Where it lies now.
  std::string location;
  ContentDigest digest;
  // The content is then the link's target.
  bool is_link = false;
  bool executable = false;
};

}  // namespace lockstep::engine
