#include "compiler_core/probes/llvm/guest/ir_hasher.h"

#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/files.h"
#include "compiler_core/probes/llvm/guest/ir_text.h"
#include "gtest/gtest.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/raw_ostream.h"

namespace lockstep::engine::llvm_probe {
namespace {

// A module in a context of its own, and all that the tests compare of it.
class Parsed {
 public:
  explicit Parsed(const std::string& source) {
    llvm::SMDiagnostic error;
    module_ = llvm::parseAssemblyString(source, error, context_);
    if (module_ != nullptr) return;
    ADD_FAILURE() << error.getMessage().str() << "\n" << error.getLineContents().str();
    module_ = std::make_unique<llvm::Module>("", context_);
  }

  llvm::Module& module() { return *module_; }

  std::string Printed() const {
    std::string text;
    llvm::raw_string_ostream out(text);
    module_->print(out, nullptr, /*ShouldPreserveUseListOrder=*/true);
    return text;
  }

  std::map<std::string, uint64_t> Digests(uint64_t SubjectDigests::* kind) {
    std::map<std::string, uint64_t> all;
    const SubjectDigests rest =
        hasher_.HashModule(*module_, [&](const llvm::Function& function, SubjectDigests digests) {
          all[function.getName().str()] = digests.*kind;
        });
    all[""] = rest.*kind;
    return all;
  }
  std::map<std::string, uint64_t> Exact() { return Digests(&SubjectDigests::exact); }
  std::map<std::string, uint64_t> Shape() { return Digests(&SubjectDigests::shape); }

  std::string Text(const std::string& subject) const {
    return subject.empty() ? ModuleText(*module_) : FunctionText(*module_->getFunction(subject));
  }

 private:
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
  IrHasher hasher_;
};

// The modules of testdata/variants.ll.in.
class Variants {
 public:
  using Choices = std::vector<size_t>;

  Variants() {
    const std::string source = *ReadFile("compiler_core/probes/llvm/guest/testdata/variants.ll.in");
    for (size_t at = 0; at < source.size();) {
      const size_t open = std::min(source.find("<<", at), source.size());
      pieces_.push_back({source.substr(at, open - at)});
      if (open == source.size()) break;
      const size_t close = source.find(">>", open);
      pieces_.push_back(absl::StrSplit(source.substr(open + 2, close - open - 2), '|'));
      at = close + 2;
    }
  }

  const std::vector<std::vector<std::string>>& pieces() const { return pieces_; }

  Choices Choose(std::mt19937& random) const {
    Choices choices;
    for (const auto& piece : pieces_) choices.push_back(random() % piece.size());
    return choices;
  }

  std::string Source(const Choices& choices) const {
    std::string source;
    for (size_t index = 0; index < pieces_.size(); ++index)
      source += pieces_[index][choices[index]];
    return source;
  }

 private:
  std::vector<std::vector<std::string>> pieces_;
};

TEST(IrHasherTest, FollowsALongChainOfMetadataToItsEnd) {
  constexpr int kLength = 20'000;
  std::string chain;
  for (int link = 1; link <= kLength; ++link) {
    chain += "!" + std::to_string(link) + " = !{!" + std::to_string(link - 1) + "}\n";
  }
  chain += "!chain = !{!" + std::to_string(kLength) + "}\n";
  EXPECT_NE(Parsed("!0 = !{i32 1}\n" + chain).Exact(), Parsed("!0 = !{i32 2}\n" + chain).Exact());
}

TEST(IrHasherTest, ChangesWheneverThePrintedIrDoes) {
  const Variants variants;
  int changes = 0;
  for (const unsigned seed : {1, 2, 3}) {
    std::mt19937 random(seed);
    const Variants::Choices base = variants.Choose(random);
    for (size_t index = 0; index < base.size(); ++index) {
      const std::vector<std::string>& alternatives = variants.pieces()[index];
      if (alternatives.size() == 1) continue;
      std::map<std::map<std::string, uint64_t>, std::string> printed_by_digests;
      Variants::Choices choices = base;
      for (choices[index] = 0; choices[index] < alternatives.size(); ++choices[index]) {
        Parsed parsed(variants.Source(choices));
        const std::string printed = parsed.Printed();
        const auto [entry, is_new] = printed_by_digests.emplace(parsed.Exact(), printed);
        changes += is_new && choices[index] != 0 ? 1 : 0;
        EXPECT_TRUE(entry->second == printed)
            << "seed " << seed << " missed '" << alternatives[choices[index]] << "' after\n"
            << variants.pieces()[index - 1].front();
      }
    }
  }
  EXPECT_GT(changes, 750);
}

TEST(IrHasherTest, IsEqualAtOtherAddressesAndAfterOtherWork) {
  const Variants variants;
  std::mt19937 random(4);
  for (int round = 0; round < 30; ++round) {
    const std::string source = variants.Source(variants.Choose(random));
    Parsed first(source);
    Parsed second(source);
    const auto digests = first.Exact();
    EXPECT_EQ(digests, second.Exact());
    IrHasher hasher;
    for (const llvm::Function& function : llvm::reverse(second.module())) {
      EXPECT_EQ(hasher.HashFunction(function).exact, digests.at(function.getName().str()));
    }
  }
}

TEST(IrHasherTest, UseListOrderChangesTheExactDigestAndTheTextOfOneSubject) {
  const Variants variants;
  std::mt19937 random(5);
  Parsed parsed(variants.Source(variants.Choose(random)));
  std::vector<std::pair<llvm::Value*, std::string>> values;
  for (llvm::GlobalValue& global : parsed.module().global_values())
    values.emplace_back(&global, "");
  for (llvm::Function& function : parsed.module()) {
    const std::string name = function.getName().str();
    for (llvm::Value& value : function.args()) values.emplace_back(&value, name);
    for (llvm::Value& value : function) values.emplace_back(&value, name);
    for (llvm::Value& value : llvm::instructions(function)) values.emplace_back(&value, name);
  }
  std::erase_if(values, [](const auto& entry) { return !entry.first->hasNUsesOrMore(2); });
  ASSERT_GT(values.size(), 10);

  const auto shape = parsed.Shape();
  for (const auto& [value, subject] : values) {
    SCOPED_TRACE(value->getName().str());
    auto before = parsed.Exact();
    const std::string text = parsed.Text(subject);
    value->reverseUseList();
    auto after = parsed.Exact();
    EXPECT_NE(before.extract(subject).mapped(), after.extract(subject).mapped());
    EXPECT_EQ(before, after);
    EXPECT_NE(text, parsed.Text(subject));
    EXPECT_EQ(shape, parsed.Shape());
  }
}

TEST(IrHasherTest, ShapeLeavesOutLocalNames) {
  Parsed named("define i8 @f(i8 %x) { start: %y = add i8 %x, 1  ret i8 %y }");
  Parsed numbered("define i8 @f(i8 %0) { %2 = add i8 %0, 1  ret i8 %2 }");
  EXPECT_EQ(named.Shape(), numbered.Shape());
  EXPECT_NE(named.Exact(), numbered.Exact());
}

// Without the functions before it, each has other numbers for its metadata and attribute groups.
TEST(IrHasherTest, AFunctionDoesNotDependOnOthers) {
  const Variants variants;
  std::mt19937 random(6);
  Parsed parsed(variants.Source(variants.Choose(random)));
  const auto before = parsed.Exact();
  for (llvm::Function& function : parsed.module()) {
    const std::string name = function.getName().str();
    EXPECT_EQ(parsed.Exact().at(name), before.at(name)) << name;
    function.deleteBody();
  }
}

}  // namespace
}  // namespace lockstep::engine::llvm_probe
