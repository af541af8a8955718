#include "scan/merge/shard_coverage.h"

#include <fmt/format.h>

#include <algorithm>

#include "scan/reconcile.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::merge {

ShardCoverage::ShardCoverage(const std::vector<const db::ShardRoot*>& shards, unsigned depth,
                             const std::vector<std::string>& anchors)
    : root_(shards.front()->root.location), count_(static_cast<unsigned>(shards.size())), depth_(depth) {
  for (const std::string& anchor : anchors) anchors_[anchor];
  anchors_[root_].is_listed_by_all = true;
  for (const db::ShardRoot* shard : shards) {
    gaps_.met_storage_fault |= shard->met_storage_fault;
    for (const db::ShardNote& note : shard->notes) {
      if (note.kind == db::ShardNote::Kind::mount_point) anchors_[note.location].is_listed_by_all = true;
    }
  }
  for (unsigned shard = 0; shard < count_; ++shard) {
    for (const db::ShardNote& note : shards[shard]->notes) take(shard, note);
  }
  // Above the depth of the split, every shard meets the same gaps.
  std::ranges::stable_sort(gaps_.unseen, {}, &Error::location);
  const auto repeats = std::ranges::unique(gaps_.unseen, {}, &Error::location);
  gaps_.unseen.erase(repeats.begin(), repeats.end());
}

void ShardCoverage::take(unsigned shard, const db::ShardNote& note) {
  using enum db::ShardNote::Kind;
  if (note.kind == gap) gaps_.unseen.push_back({note.cause, note.message, note.location});
  if (note.kind == gap_in_checkpoint) gaps_.unseen_in_checkpoints.push_back(note.location);
  if (note.kind == left_out) gaps_.left_out.push_back(note.location);
  if (note.kind == missing_root) missing_root_ = {note.cause, note.message, note.location};
  if (note.kind == occupied) saw_something_in(shard, note.location, false);
  if (note.kind == empty && anchors_.contains(note.location)) anchors_[note.location].was_listed_empty = true;
  const bool shows_that_it_exists = note.kind == gap || note.kind == left_out || note.kind == empty;
  if (shows_that_it_exists && note.location != root_) saw_something_in(shard, parent_of(note.location), false);
}

void ShardCoverage::saw_something_in(unsigned shard, std::string_view location, bool is_checkpoint) {
  for (;; location = parent_of(location)) {
    if (const auto found = anchors_.find(location); found != anchors_.end()) {
      found->second.occupied_for.insert(shard);
      found->second.holds_checkpoints |= is_checkpoint;
    }
    if (location.size() <= root_.size()) return;
  }
}

std::optional<Error> ShardCoverage::absent_root() const {
  const Anchor& root = anchors_.at(root_);
  if (root.was_listed_empty || !root.occupied_for.empty() || !gaps_.unseen.empty()) return std::nullopt;
  return missing_root_.value_or(Error{Cause::missing, "It does not exist", root_});
}

std::optional<Error> ShardCoverage::disagreement(const std::string& location, const Anchor& anchor) const {
  if (anchor.occupied_for.empty() || anchor.occupied_for.size() == count_) return std::nullopt;
  unsigned example = 0;
  while (anchor.occupied_for.contains(example)) ++example;
  return Error{Cause::missing,
               fmt::format("It is empty or missing for {} of the {} shards, such as {}/{}, so no rows under it are "
                           "removed. Is it mounted on every node?",
                           count_ - anchor.occupied_for.size(), count_, example, count_),
               location};
}

scan::Gaps ShardCoverage::gaps() const {
  scan::Gaps gaps = gaps_;
  for (const auto& [location, anchor] : anchors_) {
    const std::optional<Error> error = disagreement(location, anchor);
    const auto explains = [&](const Error& gap) { return is_within(error->location, gap.location); };
    if (!anchor.is_listed_by_all || !anchor.holds_checkpoints || !error || std::ranges::any_of(gaps.unseen, explains))
      continue;
    gaps.unseen.push_back(*error);
    gaps.met_storage_fault = true;
  }
  return gaps;
}

Result<> ShardCoverage::require_not_emptied(const std::string& location) const {
  const Anchor& anchor = anchors_.at(location);
  if (anchor.occupied_for.empty()) return fail(scan::emptied(location, anchor.was_listed_empty));
  const std::optional<Error> error = disagreement(location, anchor);
  if (error && scan::depth_under(location, root_) < depth_) return fail(*error);
  return {};
}

}  // namespace ckptdb::merge
