#include "ci/history.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/report/check_list.h"
#include "client/report/text_report.h"
#include "client/report/wording.h"
#include "findings/identity.h"
#include "findings/presence.h"

namespace lockstep::ci {
namespace {

using findings::LookFor;
using findings::Presence;

struct OpenFinding {
  const v1::Check* check;
  int index;
  // The last check that showed the finding.
  const v1::Check* seen;
};

std::string Describe(const OpenFinding& open) {
  const v1::Finding& finding = open.check->findings(open.index);
  return absl::StrCat(
      client::Headline(finding),
      finding.site().empty() ? "" : " at " + client::OneLine(finding.site()),
      finding.confirmed() ? absl::StrCat(" (", client::CausesInWords(finding), ")") : "");
}

// The ids are those of the last check that showed the finding, since that may have explained it.
std::string IdRow(const OpenFinding& open) {
  const auto& shown = open.seen->findings();
  const auto same = std::ranges::find_if(shown, [&](const v1::Finding& finding) {
    return findings::IsSameDefect(*open.check, open.check->findings(open.index), *open.seen,
                                  finding);
  });
  const int index = open.seen == open.check ? open.index : static_cast<int>(same - shown.begin());
  return client::IdRow(shown[index], findings::IdsOf(*open.seen)[index]);
}

// No check after `open.seen` could show that the finding is gone. The last one's reason is given.
std::string WhyOpen(const OpenFinding& open, const v1::Check& last) {
  if (open.seen == &last) return absl::StrCat("the last check, ", last.id(), ", has it");
  return absl::StrCat("last seen in check ", open.seen->id(),
                      "; no later check could show that it is gone, and check ", last.id(), " ",
                      findings::WhyCannotTell(*open.check, open.index, last));
}

}  // namespace

std::string HistoryReport(std::span<const v1::Check> checks) {
  std::string report = client::ListHeading();
  std::vector<OpenFinding> open;
  for (const v1::Check& check : checks) {
    report += client::ListRow(check);
    for (OpenFinding& each : open) {
      if (LookFor(*each.check, each.index, check) == Presence::kThere) each.seen = &check;
    }
    std::erase_if(open, [&](const OpenFinding& each) {
      const Presence presence = LookFor(*each.check, each.index, check);
      const bool is_gone = presence == Presence::kGone || presence == Presence::kNotBuilt;
      if (is_gone)
        client::AddRow(report, "went",
                       absl::StrCat(Describe(each),
                                    presence == Presence::kNotBuilt ? ", which was not built" : "",
                                    "; seen since check ", each.check->id()));
      return is_gone;
    });
    const std::vector<OpenFinding> before = open;
    for (int index = 0; index < check.findings_size(); ++index) {
      if (IsWarning(check.findings(index).kind()) && !check.request().strict()) continue;
      v1::Check alone;
      alone.set_root(check.root());
      alone.set_directory(check.directory());
      *alone.add_findings() = check.findings(index);
      if (std::ranges::any_of(before, [&](const OpenFinding& each) {
            return LookFor(*each.check, each.index, alone) == Presence::kThere;
          }))
        continue;
      open.push_back({&check, index, &check});
      client::AddRow(report, &check == checks.data() ? "there" : "came", Describe(open.back()));
    }
  }
  if (!open.empty()) report += "\nStill open\n";
  for (const OpenFinding& each : open) {
    client::AddRow(report, "since", absl::StrCat("check ", each.check->id(), ": ", Describe(each)));
    report += IdRow(each);
    client::AddRow(report, "why", WhyOpen(each, checks.back()));
  }
  return report;
}

}  // namespace lockstep::ci
