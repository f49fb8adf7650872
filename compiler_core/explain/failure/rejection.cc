#include "compiler_core/explain/failure/rejection.h"

#include <ranges>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace lockstep::engine::explain {
namespace {

constexpr int kMostLines = 8;
constexpr size_t kLongestLine = 400;

}  // namespace

std::vector<std::string> RejectedLines(std::string_view printed, std::string_view name,
                                       std::string_view code) {
  // "a.cu(12): error" or "a.cpp:12:5: error".
  const RE2 diagnostic(absl::StrCat(R"((?m)(?:^|[/\s]))", RE2::QuoteMeta(name),
                                    R"([(:](\d{1,9})(?:\)|:\d+)?: (?:fatal |catastrophic )?error)"),
                       RE2::Latin1);
  const std::vector<std::string_view> lines = absl::StrSplit(code, '\n');
  std::set<size_t> numbers;
  for (size_t number = 0; RE2::FindAndConsume(&printed, diagnostic, &number);) {
    if (number >= 1 && number <= lines.size()) numbers.insert(number);
  }
  std::vector<std::string> rejected;
  for (const size_t number : numbers | std::views::take(kMostLines)) {
    rejected.push_back(
        absl::StrCat(name, ":", number, ": ",
                     absl::StripAsciiWhitespace(lines[number - 1]).substr(0, kLongestLine)));
  }
  return rejected;
}

}  // namespace lockstep::engine::explain
