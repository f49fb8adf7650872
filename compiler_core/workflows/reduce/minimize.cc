#include "compiler_core/workflows/reduce/minimize.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace lockstep::engine {
namespace {

constexpr int kDeepestBlock = 16;

// Pieces [first, second) of a text.
using Range = std::pair<size_t, size_t>;

class Minimizer {
 public:
  Minimizer(std::vector<std::string> pieces, Holds holds, Stopped stopped)
      : pieces_(std::move(pieces)), holds_(holds), stopped_(stopped) {}

  const std::vector<std::string>& pieces() const { return pieces_; }

  std::string Text() const { return absl::StrJoin(pieces_, ""); }

  // Empties as many of the ranges as it can, and returns whether it emptied any. The ranges are in
  // order. It works from the end, because a definition can go only after its uses.
  bool Drop(std::vector<Range> ranges) {
    const size_t count = ranges.size();
    for (size_t chunk = std::max<size_t>(count / 2, 1); chunk != 0; chunk /= 2) {
      for (size_t end = ranges.size(); end != 0 && !stopped_();) {
        const size_t begin = end - std::min(end, chunk);
        std::vector<std::string> before = pieces_;
        for (size_t range = begin; range < end; ++range) {
          for (size_t i = ranges[range].first; i < ranges[range].second; ++i) pieces_[i].clear();
        }
        if (holds_(Text())) {
          ranges.erase(ranges.begin() + static_cast<ptrdiff_t>(begin),
                       ranges.begin() + static_cast<ptrdiff_t>(end));
        } else {
          pieces_ = std::move(before);
        }
        end = begin;
      }
    }
    return ranges.size() != count;
  }

  void DropBlocks(Range within, int depth) {
    std::vector<Range> blocks;
    for (size_t line = within.first; line < within.second; line = blocks.back().second)
      blocks.emplace_back(line, BlockEnd(line, within.second));
    Drop(blocks);
    for (const auto& [begin, end] : blocks) {
      if (end - begin > 2 && !pieces_[begin].empty() && depth < kDeepestBlock)
        DropBlocks({begin + 1, end}, depth + 1);
    }
  }

  std::vector<Range> Singles(absl::FunctionRef<bool(size_t)> may_go) const {
    std::vector<Range> ranges;
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (!pieces_[i].empty() && may_go(i)) ranges.emplace_back(i, i + 1);
    }
    return ranges;
  }

 private:
  size_t BlockEnd(size_t line, size_t limit) const {
    const size_t indent = pieces_[line].find_first_not_of(" \t");
    ptrdiff_t open = 0;
    do {
      open += std::ranges::count(pieces_[line], '{') - std::ranges::count(pieces_[line], '}');
      ++line;
    } while (line < limit && (open > 0 || pieces_[line].find_first_not_of(" \t\n") > indent));
    return line;
  }

  std::vector<std::string> pieces_;
  const Holds holds_;
  const Stopped stopped_;
};

// Cuts "f(a,b<x,y>)" into "f(", "a", ",", "b<x,y>" and ")".
std::vector<std::string> SplitPipeline(std::string_view text) {
  std::vector<std::string> pieces(1);
  int options = 0;
  for (const char c : text) {
    options += (c == '<' || c == '{' ? 1 : 0) - (c == '>' || c == '}' ? 1 : 0);
    if (options == 0 && (c == ',' || c == ')')) pieces.emplace_back();
    pieces.back() += c;
    if (options == 0 && (c == ',' || c == ')' || c == '(')) pieces.emplace_back();
  }
  std::erase(pieces, "");
  return pieces;
}

// Removes the empty groups and stray commas that are left when passes are dropped.
std::string Tidy(std::string_view pipeline) {
  std::vector<std::string> kept;
  for (std::string& piece : SplitPipeline(pipeline)) {
    if (piece == ")" && !kept.empty() && kept.back().ends_with('(')) {
      kept.pop_back();
    } else if (piece != ",") {
      kept.push_back(std::move(piece));
    }
  }
  std::string text;
  for (const std::string& piece : kept)
    text += (text.empty() || text.ends_with('(') || piece == ")" ? "" : ",") + piece;
  return text;
}

}  // namespace

std::string MinimizeLines(std::string_view text, Holds holds, Stopped stopped) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) lines[i] += '\n';
  std::erase(lines, "");
  Minimizer minimizer(std::move(lines), holds, stopped);
  minimizer.DropBlocks({0, minimizer.pieces().size()}, 0);
  while (minimizer.Drop(minimizer.Singles([](size_t) { return true; }))) {
  }
  return minimizer.Text();
}

std::string MinimizePipeline(std::string_view pipeline, Holds holds) {
  const auto holds_tidied = [&](const std::string& text) {
    const std::string tidied = Tidy(text);
    return !tidied.empty() && holds(tidied);
  };
  const auto never = [] { return false; };
  Minimizer minimizer(SplitPipeline(pipeline), holds_tidied, never);
  const auto is_pass = [&](size_t i) {
    const std::string& piece = minimizer.pieces()[i];
    return piece != "," && piece != ")" && !piece.ends_with('(');
  };
  while (minimizer.Drop(minimizer.Singles(is_pass))) {
  }
  return Tidy(minimizer.Text());
}

}  // namespace lockstep::engine
