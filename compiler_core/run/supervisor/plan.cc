#include "compiler_core/run/supervisor/plan.h"

#include <cstdlib>

namespace lockstep::engine {
namespace {

template <typename Self, typename Visitor>
void VisitFields(Self& plan, Visitor& visit) {
  [&](auto&... fields) {
    (visit(fields), ...);
  }(plan.private_mounts, plan.landlock, plan.mirror, plan.watch, plan.mounts, plan.hidden,
    plan.shown_folder, plan.tree, plan.moved_tree, plan.first_process_id, plan.folders, plan.copies,
    plan.withhold_input, plan.pin_addresses, plan.umask, plan.directory, plan.command,
    plan.environment, plan.debugger);
}

// A plan is stored as its fields in order. Every value is a string that ends in NUL, and a list
// begins with its length. So the list {"cc", "a.c"} is stored as "2\0cc\0a.c\0".
struct Writer {
  void operator()(const std::string& text) {
    bytes.append(text, 0, text.find('\0')).push_back('\0');
  }
  void operator()(uint64_t number) { (*this)(std::to_string(number)); }
  void operator()(const Mount& mount) {
    (*this)(mount.kind);
    (*this)(mount.target);
    (*this)(mount.source);
  }
  template <typename Item>
  void operator()(const std::vector<Item>& list) {
    (*this)(list.size());
    for (const Item& item : list) (*this)(item);
  }

  std::string bytes;
};

struct Reader {
  void operator()(std::string& text) {
    const size_t end = bytes.find('\0');
    whole = whole && end != std::string_view::npos;
    if (!whole) return;
    text = bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
  }
  void operator()(uint64_t& number) {
    std::string text;
    (*this)(text);
    number = strtoull(text.c_str(), nullptr, 10);
  }
  void operator()(Mount& mount) {
    (*this)(mount.kind);
    (*this)(mount.target);
    (*this)(mount.source);
  }
  template <typename Item>
  void operator()(std::vector<Item>& list) {
    uint64_t count = 0;
    (*this)(count);
    while (whole && list.size() < count) (*this)(list.emplace_back());
  }

  std::string_view bytes;
  bool whole = true;
};

}  // namespace

std::string Plan::Serialize() const {
  Writer writer;
  VisitFields(*this, writer);
  return writer.bytes;
}

std::optional<Plan> Plan::Parse(std::string_view bytes) {
  Plan plan;
  Reader reader{bytes};
  VisitFields(plan, reader);
  if (!reader.whole) return std::nullopt;
  return plan;
}

}  // namespace lockstep::engine
