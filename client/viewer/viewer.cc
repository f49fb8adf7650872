// The only file that includes FTXUI.

#include "client/viewer/viewer.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/notification.h"
#include "client/report/wording.h"
#include "ftxui/component/component.hpp"
#include "ftxui/component/event.hpp"
#include "ftxui/component/screen_interactive.hpp"
#include "ftxui/dom/elements.hpp"
#include "ftxui/screen/terminal.hpp"

namespace lockstep::client {
namespace {

using ftxui::Element;
using ftxui::Event;

constexpr size_t kSidewaysStep = 20;

Element Draw(const Span& span, bool color) {
  Element element = ftxui::text(absl::StrReplaceAll(span.text, {{"\t", " "}}));
  const Tone tone = span.tone;
  if (tone == Tone::kStrong) element |= ftxui::bold;
  if (tone == Tone::kFaint) element |= ftxui::dim;
  if (!color) return element;
  if (tone == Tone::kGood || tone == Tone::kGoodWord) element |= ftxui::color(ftxui::Color::Green);
  if (tone == Tone::kBad || tone == Tone::kBadWord) element |= ftxui::color(ftxui::Color::Red);
  if (tone == Tone::kWarning) element |= ftxui::color(ftxui::Color::Magenta);
  return tone == Tone::kGoodWord || tone == Tone::kBadWord ? element | ftxui::inverted : element;
}

// The letter that a named key stands for. Zero if it stands for none.
char KeyOf(const Event& event) {
  for (const auto& [named, key] : {std::pair(Event::ArrowDown, 'j'),
                                   {Event::ArrowUp, 'k'},
                                   {Event::ArrowLeft, '<'},
                                   {Event::ArrowRight, '>'},
                                   {Event::Home, 'g'},
                                   {Event::End, 'G'},
                                   {Event::PageDown, ' '},
                                   {Event::PageUp, 'b'},
                                   {Event::Tab, ']'},
                                   {Event::TabReverse, '['},
                                   {Event::Return, '\n'},
                                   {Event::Escape, 'h'},
                                   {Event::Backspace, 'h'}}) {
    if (event == named) return key;
  }
  return event.is_character() ? event.character()[0] : '\0';
}

class Viewer {
 public:
  Viewer(const ViewSource& source, int64_t id) : source_(source) {
    pages_.push_back(NewChecksPage(source));
    if (id != 0) pages_.push_back(NewCheckPage(source, id));
    Refresh();
  }

  Element Render() {
    const ftxui::Dimensions screen = ftxui::Terminal::Size();
    const size_t columns = std::max(screen.dimx, 2);
    height_ = std::max(screen.dimy - 2, 1);
    page().Fit(columns - 1);
    Scroll();
    std::string path = " lockstep";
    for (const auto& each : pages_) absl::StrAppend(&path, " > ", each->title());
    const std::string place = absl::StrCat(" ", page().cursor + 1, "/", page().size(), " ");
    ftxui::Elements rows = {Bar(path, place, columns)};
    for (size_t row = page().top; row < std::min(page().top + height_, page().size()); ++row) {
      const bool is_current = row == page().cursor;
      ftxui::Elements spans = {is_current ? ftxui::text(">") | ftxui::inverted : ftxui::text(" ")};
      for (const Span& span : Slice(page().Row(row), page().left, columns - 1))
        spans.push_back(Draw(span, source_.color));
      rows.push_back(ftxui::hbox(std::move(spans)));
    }
    std::string status = " " + (message_.empty() ? std::string(page().hints()) : message_);
    if (typed_) status = absl::StrCat("/", *typed_, "_");
    rows.insert(rows.end(), {ftxui::filler(), Bar(status, "  ? help  q quit ", columns)});
    return ftxui::vbox(std::move(rows));
  }

  // False to quit.
  bool Handle(const Event& event) {
    if (event == Event::Custom) {
      Refresh();
    } else if (typed_) {
      Type(event);
    } else if (const char key = KeyOf(event); key == 'q') {
      return false;
    } else if (key != '\0') {
      message_.clear();
      Press(key);
    }
    return true;
  }

 private:
  static Element Bar(const std::string& left, const std::string& right, size_t columns) {
    const size_t room = std::max(columns, right.size() + 4) - right.size();
    return ftxui::hbox({ftxui::text(OneLine(left, room)), ftxui::filler(), ftxui::text(right)}) |
           ftxui::inverted;
  }

  Page& page() { return *pages_.back(); }

  void Refresh() {
    if (const absl::Status status = page().Refresh(); !status.ok()) message_ = status.message();
  }

  // Keeps the cursor on the screen. After a jump it is centred, so that the rows around it show.
  void Scroll() {
    Page& shown = page();
    shown.cursor = std::min(shown.cursor, std::max<size_t>(shown.size(), 1) - 1);
    if (shown.cursor + 1 < shown.top || shown.cursor > shown.top + height_)
      shown.top = shown.cursor - std::min(shown.cursor, height_ / 2);
    shown.top =
        std::clamp(shown.top, shown.cursor - std::min(shown.cursor, height_ - 1), shown.cursor);
    shown.top = std::min(shown.top, shown.size() - std::min(shown.size(), height_));
  }

  void Type(const Event& event) {
    std::string typed = std::exchange(typed_, std::nullopt).value_or("");
    if (event == Event::Escape) return;
    if (event == Event::Return) {
      if (!typed.empty()) needle_ = typed;
      return Press('n');
    }
    if (event == Event::Backspace)
      typed = PlainText(Slice({{typed}}, 0, std::max<size_t>(Width(typed), 1) - 1));
    typed_ = typed + (event.is_character() ? event.character() : "");
  }

  void Jump(const std::function<bool(size_t)>& is_wanted, bool forward, std::string failure) {
    const size_t count = page().size();
    for (size_t step = 1; step <= count; ++step) {
      const size_t row = (page().cursor + (forward ? step : count - step)) % count;
      if (!is_wanted(row)) continue;
      page().cursor = row;
      return;
    }
    message_ = std::move(failure);
  }

  void Open(Page::Next next) {
    if (!next.ok()) message_ = next.status().message();
    if (!next.ok() || *next == nullptr) return;
    pages_.push_back(*std::move(next));
    Refresh();
  }

  void Press(char key) {
    Page& shown = page();
    // Keys may come faster than frames are drawn, so the layout is brought up to date first.
    shown.Fit(std::max(ftxui::Terminal::Size().dimx, 2) - 1);
    Scroll();
    const auto back = [](size_t& place, size_t distance) { place -= std::min(place, distance); };
    switch (key) {
      case 'j':
        ++shown.cursor;
        break;
      case 'k':
        back(shown.cursor, 1);
        break;
      case ' ':
        shown.cursor += height_;
        shown.top += height_;
        break;
      case 'b':
        back(shown.cursor, height_);
        back(shown.top, height_);
        break;
      case 'g':
        shown.cursor = 0;
        break;
      case 'G':
        shown.cursor = shown.size();
        break;
      case '>':
        shown.left += kSidewaysStep;
        break;
      case '<':
        back(shown.left, kSidewaysStep);
        break;
      case '/':
        typed_ = "";
        break;
      case 'n':
      case 'N':
        if (!needle_.empty()) Jump(shown.Matcher(needle_), key == 'n', "Not found: " + needle_);
        break;
      case ']':
      case '[':
        Jump([&](size_t row) { return shown.IsDivergence(row); }, key == ']',
             "There is no divergence here");
        break;
      case '?':
        if (shown.title() != "keys") return Open(NewHelpPage());
        [[fallthrough]];
      case 'h':
        if (pages_.size() > 1) pages_.pop_back();
        return Refresh();
      default:
        Open(shown.Press(key));
    }
  }

  const ViewSource& source_;
  // Each was opened from the one before it.
  std::vector<std::unique_ptr<Page>> pages_;
  size_t height_ = 1;
  // Set while a search is being typed.
  std::optional<std::string> typed_;
  std::string needle_;
  std::string message_;
};

}  // namespace

void RunViewer(const ViewSource& source, int64_t id) {
  Viewer viewer(source, id);
  auto screen = ftxui::ScreenInteractive::Fullscreen();
  // The mouse is left to the terminal, for copying.
  screen.TrackMouse(false);
  absl::Notification ended;
  std::atomic<bool> is_tick_pending = false;
  std::thread clock([&] {
    while (!ended.WaitForNotificationWithTimeout(absl::Seconds(1))) {
      if (!is_tick_pending.exchange(true)) screen.PostEvent(Event::Custom);
    }
  });
  screen.Loop(ftxui::Renderer([&] { return viewer.Render(); }) |
              ftxui::CatchEvent([&](const Event& event) {
                if (!viewer.Handle(event)) screen.Exit();
                is_tick_pending = false;
                // FTXUI handles Ctrl-C and Ctrl-Z itself. Its version 5 has no names for them.
                return event.input() != "\x03" && event.input() != "\x1a";
              }));
  ended.Notify();
  clock.join();
}

}  // namespace lockstep::client
