// inputs/PARSER holds the seeds for `./dev fuzz`, and each input with which it has found a fault.

#include <random>

#include "base/files.h"
#include "gtest/gtest.h"
#include "tests/fuzz/parsers.h"

namespace lockstep {
namespace {

TEST(FuzzInputsTest, EachParserKeepsItsPromisesOnItsInputsWholeAndDamaged) {
  std::mt19937 random(1);
  for (const auto& [name, parse] : FuzzedParsers()) {
    const std::string folder = "tests/fuzz/inputs/" + name + "/";
    const std::vector<std::string> files =
        ListDirectory(folder).value_or(std::vector<std::string>());
    EXPECT_FALSE(files.empty()) << name;
    for (const std::string& file : files) {
      std::string bytes = ReadFile(folder + file).value();
      for (int round = 0; round < 10; ++round) {
        parse(bytes);
        bytes[random() % bytes.size()] = static_cast<char>(random());
      }
    }
  }
}

TEST(FuzzInputsTest, AnAmdObjectIsReadWhateverItsProcessor) {
  constexpr size_t kFlags = 0x30;
  std::string bytes = ReadFile("tests/fuzz/inputs/binaries/amdgpu").value();
  for (int processor = 0; processor < 256; ++processor) {
    bytes[kFlags] = static_cast<char>(processor);
    FuzzedParsers().at("binaries")(bytes);
  }
}

}  // namespace
}  // namespace lockstep
