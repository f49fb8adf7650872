#include "compiler_core/workflows/targets/numerics.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "catalog/catalog.h"

namespace lockstep::engine {
namespace {

using v1::Kernel;

// One way in which compiled code may trade exact results for speed.
struct Mode {
  // Whether a kernel with the first use is the less exact of two, beyond doubt.
  bool IsLooser(Kernel::Use use, Kernel::Use other) const {
    if (absence_is_exact) return use >= Kernel::SOME && other <= Kernel::NO;
    return use == Kernel::YES && (other == Kernel::NO || other == Kernel::SOME);
  }

  std::string_view name;
  Kernel::Use (Kernel::*use)() const;
  std::optional<Shortcut> shortcut;
  // Exact code has no instruction that shows it, so NOT_SEEN counts as exact.
  bool absence_is_exact;
  // For when no remedy helps. "{all}" and "{any}" stand for the probes' flags for this mode, joined
  // by "and" and by "or".
  std::string_view advice;
};

constexpr Mode kModes[] = {
    {"fused multiply-add", &Kernel::fused_multiply_add, Shortcut::kContraction, false,
     "give {all}, or neither"},
    {"flush to zero", &Kernel::flush_to_zero, Shortcut::kFlushToZero, false,
     "give {all}, or neither"},
    {"approximate division", &Kernel::approximate_division, Shortcut::kDivision, false,
     "ask for a correctly rounded division in the source, and drop fast math"},
    {"approximate square root", &Kernel::approximate_square_root, Shortcut::kSquareRoot, false,
     "ask for a correctly rounded root in the source, and drop fast math"},
    {"approximate transcendentals", &Kernel::approximate_transcendentals,
     Shortcut::kTranscendentals, true, "drop {any}, and intrinsics such as __sinf"},
    {"floating-point atomics", &Kernel::float_atomics, std::nullopt, true,
     "sum in the same way for both targets: no flag changes it"},
};

// Kernels that share a name, such as overloads and tuned variants, count as one.
std::map<std::string, Kernel::Use> UsesOf(const v1::Target& code, const Mode& mode) {
  std::map<std::string, Kernel::Use> uses;
  for (const Kernel& kernel : code.kernels()) {
    const Kernel::Use own = (kernel.*mode.use)();
    Kernel::Use& use = uses[kernel.name()];
    if (own != Kernel::NOT_SEEN) use = use == Kernel::NOT_SEEN || use == own ? own : Kernel::SOME;
  }
  return uses;
}

std::vector<std::string> LooserKernels(const v1::Target& code, const v1::Target& other,
                                       const Mode& mode) {
  std::vector<std::string> names;
  const auto theirs = UsesOf(other, mode);
  for (const auto& [name, use] : UsesOf(code, mode)) {
    if (theirs.contains(name) && mode.IsLooser(use, theirs.at(name))) names.push_back(name);
  }
  return names;
}

std::string AdviceOn(const Mode& mode) {
  if (!mode.shortcut) return std::string(mode.advice);
  std::vector<std::string> flags;
  for (const Manifest* probe : Probes())
    flags.push_back(probe->math_flags.at(kMathModes[static_cast<size_t>(*mode.shortcut)]));
  std::erase(flags, "");
  return absl::StrReplaceAll(mode.advice, {{"{all}", absl::StrJoin(flags, " and ")},
                                           {"{any}", absl::StrJoin(flags, " or ")}});
}

// Recompiles the less exact target with each of its probes' changes, until one turns the mode off
// without losing a kernel or making the other target the less exact one in more kernels.
void AddRemedy(const TargetResult& loose, const TargetResult& exact, const Mode& mode,
               const Recompile& recompile, v1::Finding& finding) {
  finding.set_remedy(AdviceOn(mode));
  if (!mode.shortcut) return;
  for (const Remedy& remedy : loose.product.remedies.at(*mode.shortcut)) {
    const std::string text = absl::StrCat(remedy.text, " for ", loose.name());
    const std::optional<v1::Target> code = recompile ? recompile(loose, remedy) : std::nullopt;
    const bool cured = code && code->kernels_size() >= loose.product.code.kernels_size() &&
                       LooserKernels(*code, exact.product.code, mode).empty() &&
                       LooserKernels(exact.product.code, *code, mode).size() <=
                           LooserKernels(exact.product.code, loose.product.code, mode).size();
    if (cured || !code) {
      finding.set_remedy(text);
      finding.set_remedy_runs(cured ? 1 : 0);
      return;
    }
    finding.add_failed_remedies(text);
  }
}

void Compare(const TargetResult& loose, const TargetResult& exact, const Recompile& recompile,
             std::vector<v1::Finding>& findings) {
  for (const Mode& mode : kModes) {
    const std::vector<std::string> kernels =
        LooserKernels(loose.product.code, exact.product.code, mode);
    if (kernels.empty()) continue;
    v1::Finding& finding =
        findings.emplace_back(FindingAcross(loose, exact, kernels[0], "code generation"));
    finding.set_kind(v1::Finding::NUMERICS_DIFFER);
    finding.mutable_units()->Assign(kernels.begin(), kernels.end());
    const auto theirs = UsesOf(exact.product.code, mode);
    const bool in_part = std::ranges::any_of(
        kernels, [&](const std::string& name) { return theirs.at(name) == Kernel::SOME; });
    finding.add_differences(absl::StrCat(mode.name, "  for ", loose.name(),
                                         in_part ? ", and at most in part for " : ", and not for ",
                                         exact.name()));
    AddRemedy(loose, exact, mode, recompile, finding);
  }
}

}  // namespace

std::vector<v1::Finding> FindOtherNumerics(std::span<const TargetResult> results,
                                           const Recompile& recompile) {
  std::vector<v1::Finding> findings;
  const TargetResult* model = nullptr;
  for (const TargetResult& result : results) {
    if (result.product.code.kernels().empty()) continue;
    if (model == nullptr) {
      model = &result;
    } else {
      Compare(*model, result, recompile, findings);
      Compare(result, *model, recompile, findings);
    }
  }
  return findings;
}

}  // namespace lockstep::engine
