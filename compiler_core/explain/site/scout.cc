#include "compiler_core/explain/site/scout.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "compiler_core/probes/probe.h"
#include "compiler_core/run/control.h"
#include "compiler_core/run/moved_tree.h"

namespace lockstep::engine::explain {
namespace {

// A snapshot waits, and a trial runs, for at most this many times the length of a witness.
constexpr double kMostLengths = 20;
constexpr int kLeastSeconds = 60;
// More parts at once make more trials, and save few rounds.
constexpr int kMostWidth = 7;

// In such runs every set that can matter took two opposite orders, so no guilty line agrees by
// luck.
bool ForceOppositeOrders(const std::array<Run, 2>& runs, const Dimensions& varied) {
  return std::ranges::all_of(varied, [&](Dimension dimension) {
    using enum Dimension;
    const auto [low, high] = std::minmax(
        {OrderOf(runs[0]->conditions[dimension]), OrderOf(runs[1]->conditions[dimension])});
    return !Dimensions{kHeap, kHashSeed, kDirectoryOrder}.contains(dimension) ||
           (low == Order::kAscending && high == Order::kDescending);
  });
}

// Whether the trace has a result that an output with this digest may be.
bool IsResult(const PassTrace& trace, const std::string& label, const ContentDigest& digest) {
  const auto result = std::ranges::find(trace.results, label, &PassTrace::Result::label);
  return result != trace.results.end() &&
         (digest.SameBytes(StrippedDigest(result->stripped)) ||
          digest.SameBytes(DigestContent(trace.outputs.at(label))));
}

// All of the unit's code, or only that up to the first difference if trials could not go further.
std::vector<Directives::Code> CodeToAwait(const Origin& origin) {
  const RunTrace& trace = origin.runs[0]->trace;
  InProcessCompile compile = *trace.CompileAt(origin.author(0));
  if (CompilerProbe(trace, origin.author(0))->has_unforkable_back_end)
    std::erase_if(compile.writes, [&](int file) { return file > origin.files[0]; });
  return CodeOf(trace, compile);
}

}  // namespace

std::vector<Directives::Code> CodeOf(const RunTrace& trace, const InProcessCompile& compile) {
  std::vector<Directives::Code> code;
  for (const int file : compile.writes) {
    if (trace.files[file].kind != FileVersion::Kind::kCode) continue;
    code.push_back({absl::StrCat(compile.program.Identity(), " in ", compile.program.test),
                    trace.files[file].label});
  }
  return code;
}

RunRequest AsScout(RunRequest pinned, const Origin& origin, const Lab& lab) {
  const RunRecord& witness = *origin.runs[0];
  Directives::Scout scout{
      .width = std::min(lab.width(), kMostWidth),
      .seconds = kLeastSeconds + static_cast<int>(witness.seconds * kMostLengths)};
  for (const Dimension dimension : lab.source().varied)
    absl::StrAppend(&scout.dimensions, NameOf(dimension), " ");
  pinned.directives = {
      .full_trace = true, .capture = "", .awaited = CodeToAwait(origin), .scout = std::move(scout)};
  return pinned;
}

std::optional<Sighting> SightingOf(const RunRecord& scout) {
  if (scout.reports.sightings.empty()) return std::nullopt;
  const Reports::Sighting& first = scout.reports.sightings.front();
  Sighting sighting{.can_force_sets = first.can_force_sets};
  for (int side = 0; side < 2; ++side) {
    const std::string path = AbsolutePath(side == 0 ? first.pinned : first.flipped, scout.folder);
    if (!IsWithin(path, scout.folder)) return std::nullopt;
    absl::StatusOr<PassTrace> trace = ParsePassTrace(ReadFile(path).value_or(""));
    if (!trace.ok() || trace->steps.empty()) return std::nullopt;
    sighting.traces[side] = *std::move(trace);
  }
  for (const Dimension dimension : AllDimensions()) {
    const auto is_guilty = [&](const Reports::Sighting& each) {
      return each.flipped == first.flipped && each.dimension == NameOf(dimension);
    };
    if (std::ranges::none_of(scout.reports.sightings, is_guilty)) continue;
    sighting.sites.push_back(
        {ReplacePath(first.place, scout.trace.shown_tree, scout.trace.tree), dimension});
  }
  return sighting.sites.empty() ? std::nullopt : std::optional(std::move(sighting));
}

bool AccountsFor(const Sighting& sighting, const Origin& origin, const WatchedJob& watched,
                 const RunRecord& pinned, std::span<const Run> runs, const Dimensions& varied) {
  if (!sighting.can_force_sets || !ForceOppositeOrders(origin.runs, varied)) return false;
  // A test that runs alone has only some of its suite's outputs.
  const Outputs reference = watched.outputs(pinned);
  std::set<std::string> names = origin.outputs;
  for (const auto& [name, output] : reference) names.insert(name);
  const WatchedJob own = watched.job->directives.only_tests.empty() ? watched : watched.Only(names);

  const auto is_witness = [&](const Run& run) {
    return !own.Differ(run, origin.runs[0]) || !own.Differ(run, origin.runs[1]);
  };
  const int side = DifferingOutputs(reference, own.outputs(*origin.runs[0])).empty() ? 0 : 1;
  if (!DifferingOutputs(reference, own.outputs(*origin.runs[side])).empty() ||
      !std::ranges::all_of(runs, is_witness))
    return false;

  // Each output that differs has to be a piece of the code, or a file with just that content.
  const Outputs other = own.outputs(*origin.runs[1 - side]);
  const std::vector<std::string> differing = DifferingOutputs(reference, other);
  return !differing.empty() && std::ranges::all_of(differing, [&](const std::string& name) {
    if (!reference.contains(name) || !other.contains(name) || !origin.outputs.contains(name))
      return false;
    // Another unit may have just the same code, from a line of its own.
    const RunTrace& trace = origin.runs[1 - side]->trace;
    if (const int version = other.at(name).version;
        trace.ProgramOf(version) != nullptr && trace.AuthorOf(version) != origin.author(1 - side))
      return false;
    return std::ranges::any_of(sighting.traces[0].results, [&](const PassTrace::Result& result) {
      return IsResult(sighting.traces[0], result.label, reference.at(name).file.digest) &&
             IsResult(sighting.traces[1], result.label, other.at(name).file.digest);
    });
  });
}

}  // namespace lockstep::engine::explain
