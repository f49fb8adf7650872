#pragma once

// What the viewer shows, apart from how it draws and reads keys.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/report/styled_text.h"
#include "proto/check.pb.h"

namespace lockstep::client {

struct ViewSource {
  // Newest first.
  std::function<absl::StatusOr<std::vector<v1::Check>>()> list;
  std::function<absl::StatusOr<v1::Check>(int64_t id)> check;
  std::function<absl::StatusOr<std::string>(std::string_view id)> blob;
  // If the source is one exported file: the words that name it on a command line.
  std::string handle;
  bool color = true;
};

// A list of rows, which are made only when they are asked for.
class Page {
 public:
  using Next = absl::StatusOr<std::unique_ptr<Page>>;

  virtual ~Page() = default;

  virtual std::string title() const = 0;
  // The keys to show in the status line.
  virtual std::string_view hints() const = 0;
  virtual size_t size() const = 0;
  virtual StyledLine Row(size_t row) const = 0;
  virtual bool IsDivergence(size_t /*row*/) const { return false; }
  // Returns a function that says whether a row contains `needle`, ignoring case. Calling Matcher
  // may unfold hidden rows.
  virtual std::function<bool(size_t)> Matcher(const std::string& needle);

  // Enter is '\n'. Returns the page that the key opens, or null.
  virtual Next Press(char /*key*/) { return nullptr; }
  // Refresh reloads the data, and Fit lays it out for a width. Both are called often, so they must
  // be cheap if nothing has changed.
  virtual absl::Status Refresh() { return absl::OkStatus(); }
  virtual void Fit(size_t /*columns*/) {}

  size_t cursor = 0;
  // How far it is scrolled.
  size_t top = 0;
  size_t left = 0;
};

// `source` must outlive the page.
std::unique_ptr<Page> NewChecksPage(const ViewSource& source);
std::unique_ptr<Page> NewCheckPage(const ViewSource& source, int64_t id);
std::unique_ptr<Page> NewHelpPage();

}  // namespace lockstep::client
