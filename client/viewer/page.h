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
  // What names its one check on a command line, if no id does.
  std::string handle;
  bool color = true;
};

// A list of rows, which are made only when they are asked for.
class Page {
 public:
  using Next = absl::StatusOr<std::unique_ptr<Page>>;

  virtual ~Page() = default;

  virtual std::string title() const = 0;
  // The keys that are worth a mention here.
  virtual std::string_view hints() const = 0;
  virtual size_t size() const = 0;
  virtual StyledLine Row(size_t row) const = 0;
  virtual bool IsDivergence(size_t /*row*/) const { return false; }
  // Returns whether a row holds `needle`, in any case. It may first show hidden rows.
  virtual std::function<bool(size_t)> Matcher(const std::string& needle);

  // Enter is '\n'. Returns the page that the key opens, or null.
  virtual Next Press(char /*key*/) { return nullptr; }
  // Both are called often.
  virtual absl::Status Refresh() { return absl::OkStatus(); }
  virtual void Fit(size_t /*columns*/) {}

  size_t cursor = 0;
  // How far it is scrolled.
  size_t top = 0;
  size_t left = 0;
};

// The source has to outlast them.
std::unique_ptr<Page> NewChecksPage(const ViewSource& source);
std::unique_ptr<Page> NewCheckPage(const ViewSource& source, int64_t id);
std::unique_ptr<Page> NewHelpPage();

}  // namespace lockstep::client
