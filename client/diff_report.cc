#include "client/diff_report.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/text_report.h"
#include "client/wording.h"

namespace lockstep {
namespace {

void WriteSection(std::string_view title, std::string_view text, std::ostream& out) {
  out << "\n=== " << OneLine(title) << "\n" << Printable(text);
  if (!text.empty() && !text.ends_with('\n')) out << "\n";
}

// `side` picks the IR before or after the stage.
absl::Status WriteSnapshots(const v1::Finding& finding, std::string_view when,
                            const std::string& (v1::Snapshot::*side)() const, BlobSource blobs,
                            std::ostream& out) {
  const auto& snapshots = finding.snapshots();
  const bool pair = snapshots.size() == 2;
  const bool same = pair && (snapshots[0].*side)() == (snapshots[1].*side)();
  for (int i = 0; i < (same ? 1 : snapshots.size()); ++i) {
    const std::string& id = (snapshots[i].*side)();
    if (id.empty()) continue;
    std::string title = absl::StrCat("IR ", when, " ", finding.stage());
    if (same) {
      title += ", the same in both runs";
    } else if (pair) {
      title += i == 0 ? ", in the first run" : ", in the second run";
    }
    ASSIGN_OR_RETURN(const std::string text, blobs(id));
    WriteSection(title, text, out);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteDiffReport(const v1::Check& check, BlobSource blobs, std::ostream& out) {
  out << VerdictLine(check);
  if (check.findings().empty()) out << "There are no findings, so there is no diff.\n";
  for (int i = 0; i < check.findings_size(); ++i) {
    const v1::Finding& finding = check.findings(i);
    v1::Finding outline = finding;
    outline.clear_diff();
    outline.clear_message();
    out << "\n" << FindingTitle(check, i) << FindingRows(outline);
    if (!finding.message().empty()) WriteSection("Message", finding.message(), out);
    if (!finding.diff().empty()) WriteSection("Diff", finding.diff(), out);
    RETURN_IF_ERROR(WriteSnapshots(finding, "before", &v1::Snapshot::before, blobs, out));
    RETURN_IF_ERROR(WriteSnapshots(finding, "after", &v1::Snapshot::after, blobs, out));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
