#include "scan/scopes.h"

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "checkpoint/locate.h"
#include "model/trash.h"
#include "storage/archive/archive_source.h"
#include "storage/timed_source.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

// The entry at or above `location` in a map whose keys do not overlap, or null.
template <typename T>
const T* find_at_or_above(const std::map<std::string, T, std::less<>>& by_location, std::string_view location) {
  for (;; location = parent_of(location)) {
    if (const auto found = by_location.find(location); found != by_location.end()) return &found->second;
    if (is_top(location)) return nullptr;
  }
}

// Indexing an excluded path would be pointless, because the next scan of the whole root would remove it again.
void refuse_if_excluded(const std::string& location, const db::Root& root) {
  for (std::string part = location; part.size() > root.location.size(); part = parent_of(part)) {
    if (model::is_excluded(root.options.excludes, root.location, part)) {
      throw Fatal(fmt::format("{} is left out by the --exclude of its root, {}", location, root.location));
    }
  }
}

// The rows of a checkpoint inside another depend on the outer one, so a scan starts at the outermost.
std::string outermost_indexed_checkpoint(db::Connection& index, std::string location) {
  for (std::string inner = location; const auto around = db::indexed_checkpoint_around(index, inner);) {
    location = *around;
    if (is_top(location)) break;
    inner = parent_of(location);
  }
  return location;
}

class ScopePlanner {
 public:
  ScopePlanner(db::Connection& index, const Request& request, const Environment& environment,
               const std::shared_ptr<storage::Watchdog>& watchdog)
      : index_(index), request_(request), environment_(environment), watchdog_(watchdog) {
    // A root inside another is left out, so that the outer one is found.
    for (db::Root& root : db::load_roots(index)) {
      if (find_at_or_above(known_, root.location) == nullptr) known_.emplace(root.location, root);
    }
  }

  void add(std::string location) {
    // New options apply to all of a root, even when they are given with a part of it.
    const db::Root* known = find_at_or_above(known_, location);
    if (known != nullptr && model::must_scan_whole(known->options, root_of(location).options))
      location = known->location;
    std::shared_ptr source = environment_.open(location, root_of(location).options, request_.jobs);
    if (!source->traits().reads_by_request) source = storage::with_time_limit(std::move(source), watchdog_);
    source = archive::with_archives(std::move(source), root_of(location).options);
    if (const model::OptionList steps = root_of(location).options.steps; steps != layout_->options().steps) {
      layout_ = std::make_unique<checkpoint::Layout>(model::RootOptions{.steps = steps});
      ancestors_ = {};
    }
    location = checkpoint::enclosing_checkpoint(*source, location, *layout_, ancestors_);
    location = outermost_indexed_checkpoint(index_, location);
    refuse_if_excluded(location, root_of(location));

    if (find_at_or_above(positions_, location) != nullptr) return;
    auto inside = positions_.lower_bound(child_of(location, ""));
    while (inside != positions_.end() && is_within(inside->first, location)) {
      scopes_[inside->second].source = nullptr;
      inside = positions_.erase(inside);
    }
    positions_.emplace(location, scopes_.size());
    scopes_.push_back({location, root_of(location), find_at_or_above(known_, location) != nullptr, std::move(source)});
  }

  std::vector<Scope> finish() && {
    std::erase_if(scopes_, [](const Scope& covered) { return covered.source == nullptr; });
    return std::move(scopes_);
  }

 private:
  // Returns the known root that `location` is in, or else a new root at `location`.
  [[nodiscard]] db::Root root_of(const std::string& location) const {
    const db::Root* known = find_at_or_above(known_, location);
    db::Root root = known != nullptr ? *known : db::Root{location};
    root.options = model::with_changes(root.options, request_.options);
    return root;
  }

  db::Connection& index_;
  const Request& request_;
  const Environment& environment_;
  const std::shared_ptr<storage::Watchdog>& watchdog_;
  std::unique_ptr<checkpoint::Layout> layout_ = std::make_unique<checkpoint::Layout>(model::RootOptions{});
  checkpoint::KnownAncestors ancestors_;
  std::map<std::string, db::Root, std::less<>> known_;
  std::vector<Scope> scopes_;  // In the order given. A scope that a later scope covers has a null source.
  std::map<std::string, std::size_t, std::less<>> positions_;  // Where each uncovered scope is in `scopes_`.
};

}  // namespace

std::string location_as_typed(const std::string& typed) {
  if (typed.empty() || is_url(typed)) return resolve_location(typed);
  return std::string(parent_of((std::filesystem::absolute(typed) / "x").lexically_normal().native()));
}

std::vector<std::string> resolve_roots(const std::vector<std::string>& typed, storage::Watchdog& watchdog) {
  std::vector<std::string> locations;
  for (const std::string& root : typed) {
    const std::string as_typed = location_as_typed(root);
    const auto resolve = [root] { return Result<std::string>(resolve_location(root)); };
    locations.push_back(is_url(root) ? as_typed : watchdog.hand_over(as_typed, resolve).value_or(as_typed));
    if (model::is_in_trash(locations.back()))
      throw Fatal(fmt::format("{} lies in a trash. To use it, put it back with `ckptdb-prune undo`", root));
  }
  return locations;
}

std::vector<Scope> plan_scopes(db::Connection& index, const Request& request, const Environment& environment,
                               const std::shared_ptr<storage::Watchdog>& watchdog) {
  ScopePlanner planner(index, request, environment, watchdog);
  for (const std::string& location : request.roots) planner.add(location);
  // A rebuilt index has no checkpoints until each of its roots has been scanned.
  if (request.update.rebuild && !request.shard) {
    for (const db::Root& root : db::load_roots(index)) planner.add(root.location);
  }
  return std::move(planner).finish();
}

}  // namespace ckptdb::scan
