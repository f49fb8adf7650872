#include "compiler_core/binary/arrays.h"

#include <cmath>
#include <random>
#include <span>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::engine::binary {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr size_t kRows = 3;
constexpr size_t kColumns = 5;

template <typename Number>
std::string Npy(std::span<const Number> numbers) {
  const std::string header =
      absl::StrCat("{'descr': '<f", sizeof(Number), "', 'fortran_order': False, 'shape': (", kRows,
                   ", ", kColumns, "), }\n");
  std::string file = "\x93NUMPY\x01";
  file += {'\0', static_cast<char>(header.size()), '\0'};
  return file + header +
         std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
}

template <typename Number>
void MoveByKnownSteps(std::mt19937& random) {
  std::vector<Number> numbers(kRows * kColumns);
  for (Number& number : numbers) {
    // Half lie so near zero that the steps cross it.
    const Number unit = random() % 2 == 0 ? std::numeric_limits<Number>::denorm_min() : 1;
    number = unit * static_cast<Number>(static_cast<int>(random() % 41) - 20);
  }
  std::vector<Number> moved = numbers;
  const auto move = [&](size_t index, size_t steps) {
    while (steps-- > 0) moved[index] = std::nextafter(moved[index], Number{1000});
  };
  const size_t worst = random() % numbers.size();
  const size_t steps = 2 + random() % 40;
  move(worst, steps);
  move((worst + 1) % numbers.size(), steps - 1);

  const std::string first = Npy<Number>(numbers);
  const std::string second = Npy<Number>(moved);
  for (const auto& found : {CompareArrays(first, second), CompareArrays(second, first)}) {
    const ArrayDifference difference = found.value_or(ArrayDifference());
    ASSERT_TRUE(difference.IsWithin(steps) && !difference.IsWithin(steps - 1));
    ASSERT_THAT(difference.lines,
                ElementsAre(AllOf(HasSubstr("2 of 15 numbers"),
                                  HasSubstr(absl::StrCat("at [", worst / kColumns, ", ",
                                                         worst % kColumns, "]")))));
  }
}

TEST(CompareArrays, CountsTheStepsOfNextafter) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    MoveByKnownSteps<float>(random);
    MoveByKnownSteps<double>(random);
  }
}

TEST(CompareArrays, NoDamageToTheNumbersOrTheLengthPassesForEquality) {
  const std::vector<float> numbers(kRows * kColumns, 1.5F);
  const std::string whole = Npy<float>(numbers);
  const size_t header = whole.size() - sizeof(float) * numbers.size();
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::string damaged = whole;
    const size_t at = random() % whole.size();
    const bool cut = random() % 4 == 0;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 + random() % 255));
    if (cut) damaged.resize(at);
    const std::optional<ArrayDifference> difference = CompareArrays(whole, damaged);
    if (!difference) continue;
    ASSERT_FALSE(difference->lines.empty()) << seed;
    ASSERT_FALSE((cut || at >= header) && difference->IsWithin(0)) << seed;
  }
}

}  // namespace
}  // namespace lockstep::engine::binary
