#include "compiler_core/workflows/fix/lines.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler_core/explain/site/sites.h"
#include "compiler_core/run/moved_tree.h"
#include "compiler_core/workflows/fix/editor.h"
#include "compiler_core/workflows/fix/proof.h"

namespace lockstep::engine::fix {
namespace {

constexpr size_t kMostProposals = 8;
constexpr int kShuffles = 2;

// How much a run has made: the words of its texts, and the bytes of its binaries in eights.
int64_t WorkOf(const Outputs& outputs) {
  int64_t work = 0;
  for (const auto& [name, output] : outputs) {
    const std::string content = ReadContent(output.file).value_or("");
    if (absl::StrContains(content, '\0')) {
      work += std::ssize(content) / 8;
      continue;
    }
    for (bool in_word = false; const char c : content)
      work += !std::exchange(in_word, absl::ascii_isalnum(c)) && in_word ? 1 : 0;
  }
  return work;
}

class LineFixer {
 public:
  LineFixer(Session& session, const Job& job, Workspace& workspace, const Draft& draft,
            const Line& line, const std::set<Line>& other_guilty)
      : session_(session),
        job_(job),
        workspace_(workspace),
        draft_(draft),
        line_(line),
        other_guilty_(other_guilty),
        watched_{nullptr,
                 [&session](const RunRecord& run) { return session.setup().rules.Select(run); }} {}

  absl::StatusOr<LineResult> Fix(const std::atomic<bool>& cancelled) && {
    ASSIGN_OR_RETURN(const std::vector<Message> readings, ShowFault());
    if (!watched_.Differ(baseline_[0], baseline_[1]))
      return LineResult{draft_, "the output no longer follows that line"};
    absl::StatusOr<std::vector<Proposal>> proposals = std::vector<Proposal>();
    if (!readings.empty()) proposals = ProposeEdits(draft_, readings, cancelled);
    if (!proposals.ok())
      return LineResult{.text = absl::StrCat("the editor failed: ", proposals.status().message())};
    if (proposals->empty()) return LineResult{.text = WhyNoEdit(readings)};
    proposals->resize(std::min(proposals->size(), kMostProposals));

    LineResult result{.text = "no edit helped"};
    for (Proposal& proposal : *proposals) {
      ASSIGN_OR_RETURN(const std::string fault, Try(proposal));
      if (fault.empty())
        return LineResult{std::move(proposal.draft), proposal.about, std::move(result.tried)};
      result.tried.push_back(absl::StrCat(proposal.about, ": ", fault));
      if (fault != kStillDiffers || !proposal.is_at_origin || result.draft) continue;
      result.draft = std::move(proposal.draft);
      result.text = proposal.about;
      result.tried.pop_back();
    }
    return result;
  }

 private:
  static constexpr std::string_view kStillDiffers = "the output still differs";

  std::string WhyNoEdit(const std::vector<Message>& readings) const {
    if (workspace_.Original(line_.path).empty())
      return "the file exists only while the command runs";
    const bool lacks_key = std::ranges::any_of(readings, [](const Message& reading) {
      return reading.Text("kind") == "set" && reading.Text("keys").empty();
    });
    return lacks_key ? "the elements have no stable key to sort by, and the set cannot become a "
                       "dict where it is made"
                     : "Lockstep knows no edit for that line";
  }

  // The run's own name for the line's file, which may have links in it.
  std::string PlaceOf(const Line& line) const {
    const auto alias = aliases_.find(line.path);
    return absl::StrCat(alias != aliases_.end() ? alias->second : line.path, ":", line.number);
  }

  absl::StatusOr<std::array<Run, 2>> RunPair(const Draft& draft, const std::set<Line>& flipped,
                                             const std::string& purpose) {
    std::shared_ptr<const Job>& pinned = jobs_[draft];
    if (pinned == nullptr) {
      auto job = std::make_shared<Job>(job_);
      ASSIGN_OR_RETURN(job->inputs, workspace_.Write(draft));
      pinned = session_.lab().Pinned(job);
    }
    std::vector<explain::Site> sites;
    using enum Dimension;
    for (const Line& line : flipped) {
      for (const Dimension dimension : {kHeap, kHashSeed, kRandom, kDirectoryOrder}) {
        if (session_.setup().source.varied.contains(dimension))
          sites.push_back({PlaceOf(line), dimension});
      }
    }
    const Conditions conditions = session_.setup().source.Controlled(0);
    explain::Trial trials[] = {{{pinned, conditions}},
                               {explain::Flipping(pinned, conditions, sites, shuffle_)}};
    trials[1].request.directives.inspect = draft == draft_;
    ASSIGN_OR_RETURN(const std::vector<Run> runs, session_.lab().Try(trials, purpose));
    return session_.lab().WithFiles(watched_, {runs[0], runs[1]});
  }

  // Makes the two runs that differ in the line alone, and returns what the line reads.
  absl::StatusOr<std::vector<Message>> ShowFault() {
    for (; shuffle_ <= kShuffles; ++shuffle_) {
      ASSIGN_OR_RETURN(baseline_, RunPair(draft_, {line_}, "read " + PlaceOf(line_)));
      if (NoteSites()) {
        ASSIGN_OR_RETURN(baseline_, RunPair(draft_, {line_}, "read " + PlaceOf(line_)));
      }
      if (watched_.Differ(baseline_[0], baseline_[1])) break;
    }
    std::vector<int64_t> works;
    for (const Run& run : baseline_) {
      if (!run->succeeded()) continue;
      const Outputs outputs = watched_.outputs(*run);
      works.push_back(WorkOf(outputs));
      fewest_outputs_ = std::min(fewest_outputs_, outputs.size());
    }
    // Another order may give somewhat less code. Without a run that succeeded, there is no measure.
    if (works.empty()) works = {0};
    const auto [least, most] = std::ranges::minmax(works);
    least_work_ = least - 2 * (most - least) - least / 10;
    if (least == 0) fewest_outputs_ = 0;

    std::vector<Message> readings = baseline_[1]->reports.readings;
    const RunTrace& trace = baseline_[1]->trace;
    for (Message& reading : readings) {
      for (auto& [name, value] : reading.fields)
        value = ReplacePath(value, trace.shown_tree, trace.tree);
    }
    return readings;
  }

  // Returns whether the run knows the line's file by another name than it was asked to flip.
  bool NoteSites() {
    const std::string asked = PlaceOf(line_);
    for (const explain::Site& site : explain::SitesOf(*baseline_[0], AllDimensions())) {
      const size_t colon = site.place.rfind(':');
      Line line{RealPath(site.place.substr(0, colon))};
      if (!absl::SimpleAtoi(site.place.substr(colon + 1), &line.number)) continue;
      aliases_[line.path] = site.place.substr(0, colon);
      sites_.insert(std::move(line));
    }
    return PlaceOf(line_) != asked;
  }

  // A clause on why the edit does not work, or "".
  absl::StatusOr<std::string> Try(const Proposal& proposal) {
    std::set<Line> flipped = {line_.After(workspace_, draft_, proposal.draft)};
    for (const auto& [path, content] : proposal.draft) {
      const std::set<int> added = NewLines(workspace_.Content(draft_, path), content);
      for (const int number : added) flipped.insert({path, number});
      for (const Line& site : sites_) {
        if (site.path == path && !added.empty())
          flipped.insert(site.After(workspace_, draft_, proposal.draft));
      }
    }
    for (const Line& other : other_guilty_)
      flipped.erase(other.After(workspace_, draft_, proposal.draft));
    ASSIGN_OR_RETURN(const auto runs, RunPair(proposal.draft, flipped, "try: " + proposal.about));
    for (const Run& run : runs) {
      if (!run->succeeded()) return FailureIn(run->Message());
      for (const auto& [test, outcome] : baseline_[0]->reports.tests) {
        const auto now = run->reports.tests.find(test);
        if (outcome == TestOutcome::kPassed &&
            (now == run->reports.tests.end() || now->second != outcome))
          return absl::StrCat("the test ", test, " no longer passes");
      }
    }
    const Outputs outputs = watched_.outputs(*runs[0]);
    if (outputs.size() < fewest_outputs_ || WorkOf(outputs) < least_work_)
      return "a part of the output is lost";
    return std::string(watched_.Differ(runs[0], runs[1]) ? kStillDiffers : "");
  }

  Session& session_;
  const Job& job_;
  Workspace& workspace_;
  const Draft& draft_;
  const Line& line_;
  const std::set<Line>& other_guilty_;
  const explain::WatchedJob watched_;
  std::map<Draft, std::shared_ptr<const Job>> jobs_;

  // Pinned, and with the line flipped, before any proposal.
  std::array<Run, 2> baseline_;
  int shuffle_ = 0;
  std::set<Line> sites_;
  std::map<std::string, std::string> aliases_;
  size_t fewest_outputs_ = SIZE_MAX;
  int64_t least_work_ = 0;
};

}  // namespace

Line Line::After(Workspace& workspace, const Draft& from, const Draft& to) const {
  return {path, LineAfter(workspace.Content(from, path), workspace.Content(to, path), number)};
}

absl::StatusOr<LineResult> FixLine(Session& session, const Job& job, Workspace& workspace,
                                   const Draft& draft, const Line& line,
                                   const std::set<Line>& other_guilty,
                                   const std::atomic<bool>& cancelled) {
  return LineFixer(session, job, workspace, draft, line, other_guilty).Fix(cancelled);
}

}  // namespace lockstep::engine::fix
