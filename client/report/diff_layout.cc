#include "client/report/diff_layout.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/edit_script.h"
#include "base/text.h"
#include "client/report/wording.h"

namespace lockstep::client {
namespace {

using Pair = std::array<StyledLine, 2>;

constexpr std::array kLineTones = {Tone::kBad, Tone::kGood};
constexpr std::array kWordTones = {Tone::kBadWord, Tone::kGoodWord};

bool IsMarked(const Span& span) {
  return span.tone == Tone::kBadWord || span.tone == Tone::kGoodWord;
}

// Lines that have less than half in common get no marks, which would only be noise.
Pair MarkWords(const std::array<std::string_view, 2>& lines) {
  const std::array words = {SplitWords(lines[0]), SplitWords(lines[1])};
  std::array marked = {std::vector<bool>(words[0].size()), std::vector<bool>(words[1].size())};
  size_t changed = 0;
  for (const Edit& edit : FindEdits(words[0], words[1])) {
    for (size_t i = edit.first_begin; i < edit.first_end; ++i, ++changed) marked[0][i] = true;
    for (size_t i = edit.second_begin; i < edit.second_end; ++i, ++changed) marked[1][i] = true;
  }
  const bool are_alike =
      2 * changed <= words[0].size() + words[1].size() && !lines[0].empty() && !lines[1].empty();
  Pair pair;
  for (const int side : {0, 1}) {
    for (size_t i = 0; i < words[side].size(); ++i) {
      const Tone tone = are_alike && marked[side][i] ? kWordTones[side] : kLineTones[side];
      if (pair[side].empty() || pair[side].back().tone != tone)
        pair[side].push_back({.tone = tone});
      pair[side].back().text += words[side][i];
    }
  }
  return pair;
}

class DiffWriter {
 public:
  explicit DiffWriter(const DiffLayout& layout) : layout_(layout) {}

  std::vector<StyledLine> Write(std::string_view diff) && {
    bool in_hunk = false;
    for (const std::string_view line : absl::StrSplit(absl::StripSuffix(diff, "\n"), '\n')) {
      in_hunk = in_hunk || line.starts_with("@@") ||
                !(line.starts_with("--- ") || line.starts_with("+++ "));
      if (in_hunk && (line.starts_with('-') || line.starts_with('+'))) {
        changes_[line[0] == '+' ? 1 : 0].push_back(line.substr(1));
        continue;
      }
      Flush();
      if (layout_.side_by_side && line.starts_with(' ')) {
        AddPair(
            {StyledLine{{std::string(line.substr(1))}}, StyledLine{{std::string(line.substr(1))}}},
            "  ");
      } else {
        Add({{EscapeCiCommands(line), line.starts_with(' ') ? Tone::kPlain : Tone::kFaint}});
      }
    }
    Flush();
    return std::move(lines_);
  }

 private:
  void Add(StyledLine line) {
    std::string carets;
    for (const Span& span : line) carets.append(Width(span.text), IsMarked(span) ? '^' : ' ');
    lines_.push_back(std::move(line));
    absl::StripTrailingAsciiWhitespace(&carets);
    if (!layout_.color && !carets.empty()) lines_.push_back({{"?" + carets.substr(1)}});
  }

  // Adds two lines side by side. Text that does not fit its column continues in the next row.
  void AddPair(const Pair& pair, std::string_view signs) {
    const size_t width = (std::max<size_t>(layout_.columns, 24) - 5) / 2;
    const size_t longest = std::max(Width(PlainText(pair[0])), Width(PlainText(pair[1])));
    for (size_t first = 0; first == 0 || first < longest; first += width) {
      StyledLine row = Slice(pair[0], first, width);
      row.push_back({std::string(width - Width(PlainText(row)), ' ')});
      if (const std::string text = PlainText(row); EscapeCiCommands(text) != text)
        row = {{EscapeCiCommands(text)}};
      row.insert(row.begin(), {{signs[0]}, kLineTones[0]});
      row.push_back({" | ", Tone::kFaint});
      row.push_back({{signs[1]}, kLineTones[1]});
      std::ranges::move(Slice(pair[1], first, width), std::back_inserter(row));
      Add(std::move(row));
    }
  }

  void Flush() {
    std::vector<Pair> pairs;
    for (size_t i = 0; i < std::max(changes_[0].size(), changes_[1].size()); ++i) {
      const auto line = [&](int side) {
        return i < changes_[side].size() ? changes_[side][i] : "";
      };
      pairs.push_back(MarkWords({line(0), line(1)}));
      if (layout_.side_by_side)
        AddPair(pairs.back(), std::string{i < changes_[0].size() ? '-' : ' ',
                                          i < changes_[1].size() ? '+' : ' '});
    }
    for (const int side : {0, 1}) {
      for (size_t i = 0; i < changes_[side].size() && !layout_.side_by_side; ++i) {
        pairs[i][side].insert(pairs[i][side].begin(), {side == 0 ? "-" : "+", kLineTones[side]});
        Add(std::move(pairs[i][side]));
      }
    }
    changes_ = {};
  }

  const DiffLayout& layout_;
  // The removed lines and the added lines since the last line of context.
  std::array<std::vector<std::string_view>, 2> changes_;
  std::vector<StyledLine> lines_;
};

}  // namespace

std::vector<StyledLine> LayOutDiff(std::string_view diff, const DiffLayout& layout) {
  return DiffWriter(layout).Write(
      absl::StrReplaceAll(Printable(diff), {{"\t", "    "}, {"##[", "##\\["}}));
}

std::vector<std::string_view> SplitWords(std::string_view line) {
  const auto is_in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
  };
  std::vector<std::string_view> words;
  while (!line.empty()) {
    const bool is_name = is_in_name(line[0]) || line[0] == '%' || line[0] == '@' || line[0] == '$';
    size_t length = 1;
    while (length < line.size() &&
           (is_name ? is_in_name(line[length]) : line[0] == ' ' && line[length] == ' '))
      ++length;
    words.push_back(line.substr(0, length));
    line.remove_prefix(length);
  }
  return words;
}

}  // namespace lockstep::client
