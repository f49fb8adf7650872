// Finds changes that make a check pass, and proves them.
//
// The work goes in rounds. Each round treats the findings of the latest check: a line of Python
// gets an edit (lines.h), and any other finding its remedy, in the build's own terms (builds.h).
// Then the command is checked again with all changes so far, in the private view (proof.h). One
// defect may hide another, so that check can have new findings, and they start the next round.
//
// The rounds end when the check passes, or nothing more can be tried. In the second case the
// changes are handed over only if the last check shows that each of their findings is gone, or if
// the check passes without the dimensions that no change can cure.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "compiler_core/engine.h"
#include "compiler_core/explain/lab/unit_job.h"
#include "compiler_core/workflows/check/checker.h"
#include "compiler_core/workflows/fix/builds.h"
#include "compiler_core/workflows/fix/lines.h"
#include "compiler_core/workflows/fix/proof.h"
#include "compiler_core/workflows/targets/requests.h"
#include "compiler_core/workflows/targets/targets.h"
#include "findings/location.h"
#include "findings/presence.h"

namespace lockstep::engine {
namespace fix {
namespace {

constexpr int kMostRounds = 8;

std::string NameOf(const v1::Finding& finding) {
  if (!finding.sites().empty()) return absl::StrJoin(finding.sites(), ", ");
  return absl::StrCat(finding.unit(), ", in ", finding.stage(), ", for ",
                      v1::Finding::Cause_Name(finding.cause()));
}

class Fixer {
 public:
  Fixer(const FixRequest& request, Workspace workspace, CheckSink& sink,
        const std::atomic<bool>& cancelled)
      : original_(request.check),
        request_(request.again),
        workspace_(std::move(workspace)),
        sink_([&sink](const v1::Progress& progress) {
          if (!progress.has_decided()) sink.Report(progress);
        }),
        cancelled_(cancelled),
        deadline_(request_.budget_ms() != 0 ? absl::Now() + absl::Milliseconds(request_.budget_ms())
                                            : absl::InfiniteFuture()),
        build_{.request = request_},
        latest_(std::make_shared<v1::Check>(original_)) {
    request_.clear_budget_ms();
    request_.clear_fix();
    request_.clear_repeats();
  }

  absl::StatusOr<Fixed> Fix() && {
    if (NeedsNewCheck()) RETURN_IF_ERROR(Check());
    for (int round = 0; round < kMostRounds && lost_.empty() && !RunsAgreed(latest_->verdict());
         ++round) {
      ASSIGN_OR_RETURN(const bool has_changes, TreatFindings());
      if (!has_changes) break;
      RETURN_IF_ERROR(Check());
      // A build file may not take a remedy in the way that it was written.
      while (!lost_.empty() && Escalate(fresh_)) RETURN_IF_ERROR(Check());
    }
    if (lost_.empty() && DropUselessRemedies()) {
      RETURN_IF_ERROR(Check());
    }
    return Conclude();
  }

 private:
  // A finding that a change was made for.
  struct Treated {
    std::shared_ptr<const v1::Check> check;
    int index;
    v1::Fix::Outcome outcome;
  };

  bool Stays(const Treated& treated) const {
    return std::ranges::any_of(stuck_, [&](const Treated& other) {
      return other.outcome.finding() == treated.outcome.finding();
    });
  }

  // Takes back each remedy that was written only for findings that stay. Returns whether any was.
  bool DropUselessRemedies() {
    if (RunsAgreed(latest_->verdict())) return false;
    std::erase_if(treated_, [&](const Treated& each) {
      return Stays(each) && each.check->findings(each.index).sites().empty();
    });
    std::set<std::string> needed;
    for (const Treated& each : treated_) {
      for (const BuildRemedy& remedy : RemediesIn(*each.check, each.check->findings(each.index)))
        needed.insert(remedy.Key());
    }
    return std::erase_if(remedies_, [&](const BuildRemedy& remedy) {
             return !needed.contains(remedy.Key());
           }) != 0;
  }

  std::string PathOf(const v1::Check& check, const std::string& place) const {
    return RealPath(AbsolutePath(findings::Locate(check, place).path, request_.root()));
  }

  // The stored findings will not do if they are unexplained, or if their lines may have moved.
  bool NeedsNewCheck() {
    return std::ranges::any_of(original_.findings(), [&](const v1::Finding& finding) {
      const auto has_changed = [&](const v1::Place& place) {
        return OutputDigest(workspace_.Original(PathOf(original_, place.site()))) != place.digest();
      };
      return finding.pending() || finding.places_size() != finding.sites_size() ||
             (finding.remedy_runs() != 0 && !finding.has_change() && finding.sites().empty()) ||
             std::ranges::any_of(finding.places(), has_changed);
    });
  }

  absl::StatusOr<v1::CheckRequest> InTime(v1::CheckRequest request) const {
    if (cancelled_) return absl::CancelledError("it was interrupted");
    const absl::Duration left = deadline_ - absl::Now();
    if (left < absl::Seconds(1)) return absl::DeadlineExceededError("the budget ran out");
    if (left != absl::InfiniteDuration()) request.set_budget_ms(absl::ToInt64Milliseconds(left));
    return request;
  }

  absl::StatusOr<v1::Check> Checked(const v1::CheckRequest& wanted) {
    ASSIGN_OR_RETURN(const v1::CheckRequest request, InTime(wanted));
    Substitutes substitutes{.additions = build_.additions};
    ASSIGN_OR_RETURN(substitutes.files, workspace_.Write(build_.draft));
    v1::Check check = HasTargets(request)
                          ? CheckTargets(request, sink_, cancelled_, substitutes)
                          : CheckOnce(request, sink_, cancelled_, {.substitutes = substitutes});
    RETURN_IF_ERROR(InTime(request).status());
    // A budget leaves out the runs that do not fit, and a proof needs them all.
    if (RunsAgreed(check.verdict()) && check.runs_size() < request.repeats_size() + kUsualRuns)
      return absl::DeadlineExceededError("the budget ran out");
    return check;
  }

  absl::Status Check() {
    build_ = WithRemedies(request_, workspace_, draft_, remedies_);
    ASSIGN_OR_RETURN(v1::Check check, Checked(RequestToProve(original_, build_.request)));
    lost_ = LostWork(original_, check);
    latest_ = std::make_shared<v1::Check>(std::move(check));
    checked_draft_ = draft_;
    return absl::OkStatus();
  }

  bool Escalate(const std::set<std::string>& keys) {
    bool any = false;
    for (BuildRemedy& remedy : remedies_) {
      if (!keys.contains(remedy.Key()) || remedy.way == Way::kOutside) continue;
      remedy.way = static_cast<Way>(static_cast<int>(remedy.way) + 1);
      any = true;
    }
    return any;
  }

  absl::StatusOr<bool> TreatFindings() {
    const size_t known = remedies_.size();
    std::set<std::string> unarrived;
    fresh_.clear();
    stuck_.clear();
    for (int index = 0; index < latest_->findings_size(); ++index) {
      const v1::Finding& finding = latest_->findings(index);
      if (!Fails(finding)) continue;
      v1::Fix::Outcome outcome;
      outcome.set_finding(NameOf(finding));
      if (!finding.sites().empty()) {
        RETURN_IF_ERROR(TreatLines(finding, outcome));
      } else {
        TreatBuild(finding, known, unarrived, outcome);
      }
      const auto is_same = [&](const Treated& other) {
        return finding.sites().empty() && other.outcome.finding() == outcome.finding();
      };
      if (outcome.fixed()) std::erase_if(treated_, is_same);
      (outcome.fixed() ? treated_ : stuck_).push_back({latest_, index, std::move(outcome)});
    }
    if (Escalate(unarrived)) fresh_.merge(unarrived);
    return !fresh_.empty() || draft_ != checked_draft_;
  }

  void TreatBuild(const v1::Finding& finding, size_t known, std::set<std::string>& unarrived,
                  v1::Fix::Outcome& outcome) {
    std::vector<BuildRemedy> remedies = RemediesIn(*latest_, finding);
    std::set<std::string> written;
    std::vector<std::string> texts;
    for (BuildRemedy& remedy : remedies) {
      if (std::ranges::count(texts, remedy.Text()) == 0) texts.push_back(remedy.Text());
      const auto same = std::ranges::find(remedies_, remedy.Key(), &BuildRemedy::Key);
      if (same == remedies_.end() || same >= remedies_.begin() + static_cast<ptrdiff_t>(known)) {
        outcome.set_fixed(true);
        if (fresh_.insert(remedy.Key()).second) remedies_.push_back(std::move(remedy));
      } else if (same->way != Way::kOutside) {
        written.insert(remedy.Key());
      }
    }
    if (!outcome.fixed() && !written.empty()) {
      unarrived.merge(written);
      outcome.set_fixed(true);
    }
    if (outcome.fixed()) return outcome.set_text(absl::StrJoin(texts, ", and "));
    for (const auto& failed :
         {std::vector(finding.failed_remedies().begin(), finding.failed_remedies().end()), texts}) {
      for (const std::string& remedy : failed)
        outcome.add_tried(remedy + ": the output still differs");
    }
    const std::string advice = finding.remedy_runs() == 0 ? finding.remedy() : "";
    outcome.set_text(
        absl::StrCat(finding.confirmed() ? "Lockstep knows no flag or variable that cures this"
                                         : "the cause is not known",
                     finding.site().empty() ? "" : "; the code at fault is " + finding.site(),
                     advice.empty() ? "" : "; ", advice));
  }

  Line LineOf(const std::string& site, const Draft& draft) {
    return Line{PathOf(*latest_, site), findings::Locate(*latest_, site).line}.After(
        workspace_, checked_draft_, draft);
  }

  absl::StatusOr<std::unique_ptr<Session>> SessionFor(const v1::Finding& finding) {
    ASSIGN_OR_RETURN(v1::CheckRequest request, InTime(request_));
    if (!finding.targets().empty())
      request.mutable_targets()->Assign(finding.targets().begin(), finding.targets().begin() + 1);
    request.clear_target_independent();
    ASSIGN_OR_RETURN(const std::vector<v1::CheckRequest> parts, SplitByTarget(request));
    return Session::Start(parts[0], sink_, cancelled_);
  }

  // A finding keeps its edits only if each of its lines has got one.
  absl::Status TreatLines(const v1::Finding& finding, v1::Fix::Outcome& outcome) {
    if (const auto old = given_up_.find({outcome.finding(), draft_}); old != given_up_.end()) {
      outcome = old->second;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, SessionFor(finding));
    Job job = *session->setup().job;
    std::set<std::string> tests(finding.tests().begin(), finding.tests().end());
    // With several lines, it is not known which of the tests shows which.
    if (finding.sites_size() == 1 && !tests.empty()) tests = {finding.tests(0)};
    if (!tests.contains("")) job.directives.only_tests.assign(tests.begin(), tests.end());

    Draft draft = draft_;
    std::vector<std::string> texts;
    for (const std::string& site : finding.sites()) {
      std::set<Line> others;
      for (const v1::Finding& other : latest_->findings()) {
        for (const std::string& each : other.sites()) others.insert(LineOf(each, draft));
      }
      const Line line = LineOf(site, draft);
      others.erase(line);
      ASSIGN_OR_RETURN(LineResult result,
                       FixLine(*session, job, workspace_, draft, line, others, cancelled_));
      for (const std::string& tried : result.tried) outcome.add_tried(ValidUtf8(tried));
      if (!result.draft) {
        outcome.set_text(ValidUtf8(result.text));
        given_up_[{outcome.finding(), draft_}] = outcome;
        return absl::OkStatus();
      }
      if (*result.draft != draft && std::ranges::count(texts, result.text) == 0)
        texts.push_back(result.text);
      draft = *std::move(result.draft);
    }
    outcome.set_fixed(draft != checked_draft_);
    outcome.set_text(outcome.fixed() ? "the other edits cure this too"
                                     : "the line did not show its fault again");
    if (!texts.empty()) outcome.set_text(ValidUtf8(absl::StrJoin(texts, ", and ")));
    draft_ = std::move(draft);
    return absl::OkStatus();
  }

  // Sets the summary, and returns whether the changes are verified.
  absl::StatusOr<bool> Judge(v1::Fix& fix) {
    const auto agree = [](const v1::Check& check) {
      return absl::StrCat(Counted(check.runs_size(), "run"),
                          " agree: the witnesses, plain reruns and fresh seeds");
    };
    if (!lost_.empty()) {
      fix.set_summary(ValidUtf8((treated_.empty() ? "" : "with the changes, ") + lost_));
      return false;
    }
    if (RunsAgreed(latest_->verdict())) {
      fix.set_complete(latest_->verdict() == v1::Check::DETERMINISTIC);
      fix.set_summary(fix.complete()
                          ? absl::StrCat(treated_.empty() ? "nothing needs changing, and "
                                                          : "with the changes, ",
                                         agree(*latest_))
                          : "nothing can be verified: " + latest_->summary());
      return fix.complete();
    }
    fix.set_summary(treated_.empty() ? "no change was found"
                                     : "the changes cure only some findings");
    if (const std::string vary = VaryWithoutCauses(*latest_); !vary.empty()) {
      v1::CheckRequest request = build_.request;
      request.set_vary(vary);
      request.set_no_explain(true);
      request.set_runs(2 * kUsualRuns);
      request.clear_seed();
      ASSIGN_OR_RETURN(const v1::Check rest, Checked(request));
      if (rest.verdict() == v1::Check::DETERMINISTIC) fix.set_vary(vary);
    }
    const bool are_gone = std::ranges::all_of(treated_, [&](const Treated& each) {
      const v1::Finding& finding = each.check->findings(each.index);
      if (findings::LookFor(*each.check, each.index, *latest_) == findings::Presence::kGone)
        return true;
      // The check of the rest speaks only for the causes that it still varies.
      return !fix.vary().empty() && finding.sites().empty() &&
             std::ranges::count(latest_->findings(), finding.cause(), &v1::Finding::cause) == 0;
    });
    if (!are_gone) fix.set_summary("no change could be verified");
    return are_gone;
  }

  absl::StatusOr<Fixed> Conclude() {
    Fixed fixed;
    v1::Fix& fix = fixed.report;
    ASSIGN_OR_RETURN(const bool is_verified, Judge(fix));
    if (RunsAgreed(latest_->verdict())) stuck_.clear();
    for (Treated& each : treated_) {
      if (Stays(each)) continue;
      if (!is_verified) {
        each.outcome.add_tried(each.outcome.text());
        each.outcome.set_text("the change could not be verified");
      }
      each.outcome.set_fixed(is_verified);
      *fix.add_outcomes() = each.outcome;
    }
    for (const Treated& each : stuck_) *fix.add_outcomes() = each.outcome;
    if (!is_verified) return fixed;
    for (const std::string& command : build_.commands) fix.add_commands(ValidUtf8(command));
    for (const std::string& text : build_.instructions) fix.add_instructions(ValidUtf8(text));
    for (const auto& [path, content] : build_.draft) {
      fixed.files.push_back({path, workspace_.Original(path), content,
                             workspace_.Diff(path, content), workspace_.Describe(path, content)});
    }
    std::ranges::stable_sort(fixed.files, {},
                             [](const Fixed::File& file) { return file.about.folder(); });
    for (const Fixed::File& file : fixed.files) *fix.add_files() = file.about;
    return fixed;
  }

  const v1::Check& original_;
  v1::CheckRequest request_;
  Workspace workspace_;
  ProgressSink sink_;
  const std::atomic<bool>& cancelled_;
  const absl::Time deadline_;

  // The edits of lines, and the remedies for the build. `fresh_` has the keys of the remedies that
  // this round has written.
  Draft draft_;
  std::vector<BuildRemedy> remedies_;
  std::set<std::string> fresh_;

  // The latest check, what it was made with, and the work that it no longer did.
  Build build_;
  Draft checked_draft_;
  std::shared_ptr<const v1::Check> latest_;
  std::string lost_;

  // The findings of all rounds that got a change, and those of the last round that got none.
  std::vector<Treated> treated_;
  std::vector<Treated> stuck_;
  // Lines that no edit helped are tried again only after other edits, whose lines may have been
  // why.
  std::map<std::pair<std::string, Draft>, v1::Fix::Outcome> given_up_;
};

}  // namespace
}  // namespace fix

absl::StatusOr<Fixed> FindFix(const FixRequest& request, CheckSink& sink,
                              const std::atomic<bool>& cancelled) {
  FixRequest real = request;
  real.again.set_root(RealPath(request.again.root()));
  ASSIGN_OR_RETURN(fix::Workspace workspace, fix::Workspace::Create(real.again.root()));
  return fix::Fixer(real, std::move(workspace), sink, cancelled).Fix();
}

}  // namespace lockstep::engine
