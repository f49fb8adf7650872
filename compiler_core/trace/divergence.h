#pragma once

// Finds the stage at which two traces of one compilation begin to differ.
//
// The first digest that differs is often harmless: a pass may number values by their addresses, and
// a later pass renumber them. So LastingDivergence works backwards. For each subject (see
// stage_reader.h) whose final digests differ, it finds the last state that both traces reach, and
// takes the stage after that. The earliest such stage of all subjects is blamed.
//
//     stage      parse  sroa  gvn  licm  isel
//     run 1      A      B     D    E     G
//     run 2      A      C     D    F     H       gvn erased sroa's noise, so licm is blamed
//
// A subject whose `shape` differs at the end is preferred to one that differs only in `exact`.
// Subjects are aligned one by one, so the order in which a compiler visits functions is irrelevant.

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
  // At the end of the compilation, the subject differs in a way that a plain dump shows.
  bool surfaces = false;
  // The traces are of an in-process compile, so the subject "" is the whole program.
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
