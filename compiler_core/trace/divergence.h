#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "compiler_core/trace/stage_reader.h"

namespace lockstep::engine {

// Where two traces of one compilation part.
struct Divergence {
  std::string stage;
  std::string subject;
  // How far into the compilation: the number of stages before it.
  size_t position = 0;
  // In each trace, the subject's step that holds its IR before the stage and after it.
  std::array<std::optional<size_t>, 2> before;
  std::array<std::optional<size_t>, 2> after;
  // The stage changed only what a plain dump does not show, such as use-list order.
  bool hidden = false;
  // At the end, the subject differs in more than that.
  bool surfaces = false;
  // The subject is a whole program, and no part of a module.
  bool whole_program = false;
};

// Such as "function main".
std::string DescribePlace(const Divergence& divergence);

// The start of the difference that lasts to the end. Noise that a later stage erases, or that lies
// hidden in one subject while another really differs, is passed over. Empty if the traces end
// alike.
std::optional<Divergence> LastingDivergence(const PassTrace& first, const PassTrace& second);

// The first difference of any kind, as far as both traces go.
std::optional<Divergence> FirstDivergence(const PassTrace& first, const PassTrace& second);

}  // namespace lockstep::engine
