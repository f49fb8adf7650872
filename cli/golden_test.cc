// Each testdata/NAME.textproto is a Check, and NAME.golden holds every report of it. A blob's id is
// its content: IR as it is, and a Trace as text.
//
// To rewrite the golden files:  ./dev bazel run //cli:golden_test

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "ci/junit.h"
#include "ci/markdown.h"
#include "ci/sarif.h"
#include "client/report/check_list.h"
#include "client/report/diff_report.h"
#include "client/report/stage_report.h"
#include "client/report/text_report.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace lockstep::cli {
namespace {

using google::protobuf::TextFormat;

// Set by `bazel run` and not by `bazel test`.
const char* Checkout() { return std::getenv("BUILD_WORKSPACE_DIRECTORY"); }

// By the path of the golden file.
std::map<std::string, v1::Check> Cases() {
  const std::filesystem::path top = Checkout() != nullptr ? Checkout() : ".";
  std::map<std::string, v1::Check> cases;
  for (std::filesystem::path path : std::filesystem::directory_iterator(top / "cli/testdata")) {
    if (path.extension() != ".textproto") continue;
    const std::string text = ReadFile(path).value();
    EXPECT_TRUE(TextFormat::ParseFromString(text, &cases[path.replace_extension(".golden")]))
        << path;
  }
  return cases;
}

std::string AllReports(const v1::Check& check) {
  const auto text = [](std::string_view id) { return std::string(id); };
  const auto trace = [](std::string_view id) {
    v1::Trace parsed;
    EXPECT_TRUE(TextFormat::ParseFromString(id, &parsed));
    return parsed.SerializeAsString();
  };
  std::ostringstream out;
  out << "$ lockstep check\n" << client::TextReport(check, client::Occasion::kJustRan);
  out << "\n$ lockstep list\n" << client::ListHeading() << client::ListRow(check);
  out << "\n$ lockstep show --stages\n"
      << client::TextReport(check, client::Occasion::kFromHistory);
  client::WriteStageReport(client::ReadStageTables(check, trace).value(), /*folds=*/true,
                           /*color=*/false, out);
  out << "\n$ lockstep diff\n";
  for (const client::StyledLine& line :
       client::DiffReport(check, text, {}).value_or(std::vector<client::StyledLine>()))
    out << client::Rendered(line, /*color=*/false);
  for (const v1::Finding& finding : check.findings()) {
    if (finding.diff().empty()) continue;
    out << "\n$ lockstep diff --side-by-side --width 80\n";
    for (const client::StyledLine& line :
         client::LayOutDiff(finding.diff(), {.side_by_side = true, .columns = 80}))
      out << client::Rendered(line, /*color=*/false);
  }
  out << "\n$ lockstep check --color always\n"
      << absl::StrReplaceAll(
             client::Painted(client::TextReport(check, client::Occasion::kJustRan), /*color=*/true),
             {{"\x1b", "^"}});
  out << "\n$ lockstep check --junit -\n" << ci::JunitReport(check);
  out << "\n$ lockstep check --sarif -\n" << ci::SarifReport(check);
  out << "\n$ lockstep check --markdown -\n" << ci::MarkdownReport(check);
  return out.str();
}

TEST(GoldenTest, ReportsAreAsRecorded) {
  for (const auto& [golden, check] : Cases()) {
    if (Checkout() != nullptr) {
      ASSERT_TRUE(WriteFile(golden, AllReports(check)).ok());
    }
    EXPECT_EQ(AllReports(check), ReadFile(golden).value_or(""))
        << "If the change is wanted: ./dev bazel run //cli:golden_test";
  }
}

TEST(GoldenTest, SarifIsJson) {
  for (const auto& [golden, check] : Cases()) {
    google::protobuf::Struct document;
    EXPECT_EQ(
        google::protobuf::json::JsonStringToMessage(ci::SarifReport(check), &document,
                                                    {.allow_legacy_nonconformant_behavior = false}),
        absl::OkStatus())
        << golden;
  }
}

TEST(GoldenTest, EveryKindOfFindingHasACase) {
  std::set<int> kinds;
  for (const auto& [golden, check] : Cases()) {
    for (const v1::Finding& finding : check.findings()) kinds.insert(finding.kind());
  }
  for (int kind = 1; kind <= v1::Finding::Kind_MAX; ++kind) {
    EXPECT_TRUE(kinds.contains(kind)) << v1::Finding::Kind_Name(kind);
  }
}

}  // namespace
}  // namespace lockstep::cli
