#include "scan/scopes.h"

#include <fmt/core.h>

#include <algorithm>

#include "checkpoint/locate.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

// Returns the known root that `location` is in, or else a new root at `location`.
db::Root root_of(const std::string& location, const std::vector<db::Root>& known, const OptionChanges& changes) {
  const auto found =
      std::find_if(known.begin(), known.end(), [&](const auto& root) { return is_within(location, root.location); });
  db::Root root = found != known.end() ? *found : db::Root{location};
  root.options = model::with_changes(root.options, changes);
  return root;
}

// Indexing an excluded path would be pointless, because the next scan of the whole root would remove it again.
void refuse_if_excluded(const std::string& location, const db::Root& root) {
  for (std::string part = location; part.size() > root.location.size(); part = parent_of(part)) {
    if (model::is_excluded(root.options.excludes, root.location, part)) {
      throw Fatal(fmt::format("{} is left out by the --exclude of its root, {}", location, root.location));
    }
  }
}

std::string widened_to_checkpoint(db::Connection& index, storage::Source& source, const std::string& location) {
  std::string widened = checkpoint::enclosing_checkpoint(source, location, checkpoint::Layout(model::RootOptions{}));
  // The rows of a checkpoint inside another depend on the outer one, so the scan starts at the outermost.
  for (std::string inner = widened; const auto around = db::indexed_checkpoint_around(index, inner);) {
    widened = *around;
    if (is_top(widened)) break;
    inner = parent_of(widened);
  }
  return widened;
}

}  // namespace

std::vector<Scope> plan_scopes(db::Connection& index, const Request& request, const Environment& environment) {
  const std::vector<db::Root> known = db::load_roots(index);
  std::vector<Scope> scopes;
  for (const std::string& typed : request.roots) {
    std::string location = resolve_location(typed);
    for (const db::Root& root : known) {
      if (!is_within(location, root.location)) continue;
      // New options apply to all of a root, even when they are given with a part of it.
      if (model::must_scan_whole(root.options, model::with_changes(root.options, request.options))) {
        location = root.location;
      }
    }
    std::shared_ptr source =
        environment.open(location, root_of(location, known, request.options).options, request.jobs);
    location = widened_to_checkpoint(index, *source, location);

    refuse_if_excluded(location, root_of(location, known, request.options));

    const auto covers = [&](const Scope& other) { return is_within(location, other.location); };
    if (std::any_of(scopes.begin(), scopes.end(), covers)) continue;
    std::erase_if(scopes, [&](const Scope& other) { return is_within(other.location, location); });
    const auto holds = [&](const db::Root& root) { return is_within(location, root.location); };
    scopes.push_back({location, root_of(location, known, request.options),
                      std::any_of(known.begin(), known.end(), holds), std::move(source)});
  }
  return scopes;
}

}  // namespace ckptdb::scan
