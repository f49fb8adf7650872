#include "compiler_core/model/gap.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace lockstep::engine {

Gap HarmlessGap(Gap::Kind kind, std::string_view what, std::string_view remedy) {
  Gap gap;
  gap.set_kind(kind);
  gap.set_what(ValidUtf8(what));
  gap.set_remedy(ValidUtf8(remedy));
  return gap;
}

Gap HidingGap(Gap::Kind kind, std::string_view what, std::string_view remedy) {
  Gap gap = HarmlessGap(kind, what, remedy);
  gap.set_hides_output(true);
  return gap;
}

std::string SomeOf(const std::set<std::string>& names) {
  constexpr size_t kShown = 3;
  const auto end = std::next(names.begin(), static_cast<ptrdiff_t>(std::min(names.size(), kShown)));
  const std::string list = absl::StrJoin(names.begin(), end, ", ");
  return names.size() <= kShown ? list
                                : absl::StrCat(list, " and ", names.size() - kShown, " more");
}

}  // namespace lockstep::engine
