#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                           \
  do {                                                        \
    if (absl::Status status_ = (expression); !status_.ok()) { \
      return status_;                                         \
    }                                                         \
  } while (false)

#define LOCKSTEP_JOIN_INNER(a, b) a##b
#define LOCKSTEP_JOIN(a, b) LOCKSTEP_JOIN_INNER(a, b)

// `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)            \
  auto LOCKSTEP_JOIN(result_, __LINE__) = (expression); \
  if (!LOCKSTEP_JOIN(result_, __LINE__).ok()) {         \
    return LOCKSTEP_JOIN(result_, __LINE__).status();   \
  }                                                     \
  target = *std::move(LOCKSTEP_JOIN(result_, __LINE__)) /* NOLINT(bugprone-macro-parentheses) */
