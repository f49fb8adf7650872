#include "compiler_core/workflows/reduce/trial_meter.h"

#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "gtest/gtest.h"

namespace lockstep::engine {
namespace {

class TrialMeterTest : public testing::Test {
 protected:
  std::vector<v1::Progress> reports;
  TrialMeter meter{[this](const v1::Progress& progress) { reports.push_back(progress); }};
};

TEST_F(TrialMeterTest, ExpectsFewerTrialsAsTheInputShrinks) {
  meter.Begin(std::string(10'000, 'x'), absl::InfiniteFuture());
  meter.Count(std::string(100, 'x'));
  ASSERT_EQ(reports.size(), 2);
  EXPECT_EQ(reports[1].text(), "down to 100 bytes");
  EXPECT_EQ(reports[1].done(), 1);
  EXPECT_GT(reports[1].total(), 1);
  EXPECT_LT(reports[1].total(), reports[0].total());
}

TEST_F(TrialMeterTest, ExpectsNoTrialPastTheBudget) {
  meter.Begin("abc", absl::Now() - absl::Seconds(1));
  meter.Count("abc");
  EXPECT_EQ(reports.back().total(), 1);
}

TEST_F(TrialMeterTest, PassesOnRunsOnlyOutsideTheCount) {
  meter.Begin("abc", absl::InfiniteFuture());
  meter.Pass({});
  EXPECT_EQ(reports.size(), 1);
  meter.End();
  meter.Pass({});
  EXPECT_EQ(reports.size(), 2);
}

}  // namespace
}  // namespace lockstep::engine
