#include "db/value_totals.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "db/roots.h"
#include "db/value_writer.h"
#include "model/problem_codes.h"
#include "model/values.h"
#include "util/clock.h"
#include "util/human.h"

namespace ckptdb::db {
namespace {

// The tensors of one item that share a fault.
struct FaultyTensors {
  std::int64_t count = 0;
  std::string first;
  model::Role first_role = model::Role::other;

  // A parameter makes the best example.
  void add(std::string_view path, model::Role role) {
    if (count++ > 0 && role >= first_role) return;
    first = path;
    first_role = role;
  }

  [[nodiscard]] std::string text() const {
    return count == 1 ? "the tensor " + first : fmt::format("{}, starting with {}", counted(count, "tensor"), first);
  }
};

class ValueTotals {
 public:
  ValueTotals(Connection& index, std::int64_t checkpoint_id) : index_(index), checkpoint_id_(checkpoint_id) {}

  void store() && {
    index_.cached("DELETE FROM _value_total WHERE checkpoint_id = ?").run(checkpoint_id_);
    index_.cached("DELETE FROM _value_fault WHERE checkpoint_id = ?").run(checkpoint_id_);
    index_.cached("UPDATE _run SET is_stale = 1 WHERE id = (SELECT run_id FROM _checkpoint WHERE id = ?)")
        .run(checkpoint_id_);
    Statement& items = index_.cached(R"(
      SELECT i.path, s.id, s.tree_id, s.read_ns, s.fault_code, s.fault_location, s.fault_message
      FROM _item AS i LEFT JOIN _value_set AS s ON s.path = i.path AND s.item_id = i.id WHERE i.checkpoint_id = ?)");
    bool has_every_set = true;
    std::int64_t oldest_ns = INT64_MAX;
    for (items.with(checkpoint_id_); items.step();) {
      has_every_set &= !items.is_null(1);
      if (items.is_null(1)) continue;
      oldest_ns = std::min(oldest_ns, items.integer(3));
      add_item(items.text(0), items.integer(1), items.integer(2));
      if (!items.is_null(4)) add_fault(items.text(4), items.text(5), items.text(6));
    }
    if (!has_every_set) return;
    index_.cached("INSERT INTO _value_total VALUES (?, ?, ?, ?)")
        .run(checkpoint_id_, oldest_ns / kNanosecondsPerSecond, weights_.text(),
             knows_every_count_ || non_finite_count_ > 0 ? Amount(non_finite_count_) : std::nullopt);
  }

 private:
  void add_item(std::string_view item, std::int64_t set_id, std::int64_t tree_id) {
    Statement& tensors = index_.cached(R"(
      SELECT l.role, l.path, l.name, v.digest, v.is_changed, v.nan_count, v.inf_count, l.rank
      FROM tree_tensors AS l LEFT JOIN _value AS v ON v.id = ?1 + l.position WHERE l.tree_id = ?2 ORDER BY l.position)");
    FaultyTensors changed;
    FaultyTensors non_finite;
    std::int64_t non_finite_count = 0;
    for (tensors.with(set_id << kPositionBits, tree_id); tensors.step();) {
      const model::Role role = model::parse_role(tensors.text(0)).value_or(model::Role::other);
      if (role == model::Role::param) weights_.add(tensors.text(2), tensors.amount(3));
      if (tensors.integer(4) != 0) changed.add(tensors.text(1), role);
      if (!model::must_be_finite(role)) continue;
      knows_every_count_ &= !tensors.is_null(5);
      const std::int64_t count = model::diverged_count(role, tensors.amount(7), tensors.amount(5), tensors.amount(6));
      if (count > 0) non_finite.add(tensors.text(1), role);
      non_finite_count = saturating_plus(non_finite_count, count);
    }
    non_finite_count_ = saturating_plus(non_finite_count_, non_finite_count);
    if (non_finite.count > 0) {
      add_fault(to_string(model::Code::non_finite_weights), item,
                fmt::format("{} NaN or infinite, in {}.",
                            counted(non_finite_count, "value") + (non_finite_count == 1 ? " is" : " are"),
                            non_finite.text()));
    }
    if (changed.count > 0) {
      add_fault(to_string(model::Code::values_changed), item,
                fmt::format("Values have changed in {}, although the files' names, sizes and times have not.",
                            changed.text()));
    }
  }

  // The location is as the index spells it.
  void add_fault(std::string_view code, std::string_view location, std::string_view message) {
    index_.cached("INSERT OR IGNORE INTO _value_fault VALUES (?, ?, ?, ?)")
        .run(checkpoint_id_, code, location, message);
  }

  Connection& index_;
  std::int64_t checkpoint_id_;
  model::WeightsDigest weights_;
  std::int64_t non_finite_count_ = 0;
  bool knows_every_count_ = true;
};

// How the tensors of one tree map to those of another, which a new reader or new role rules made of the same files.
struct TreeMapping {
  std::vector<std::pair<std::int64_t, std::int64_t>> positions;  // Old and new, where keys, dtype and shape agree.
  bool needs_reading = false;
};

TreeMapping map_trees(Connection& index, std::int64_t old_tree, std::int64_t new_tree) {
  Statement& tensors = index.cached(
      "SELECT json_array(keys, dtype, shape), position, role = 'param' FROM tree_tensors WHERE tree_id = ?");
  std::map<std::string, std::pair<std::int64_t, bool>, std::less<>> old;
  for (tensors.with(old_tree); tensors.step();)
    old.emplace(tensors.text(0), std::pair(tensors.integer(1), tensors.integer(2) != 0));
  TreeMapping mapping;
  for (tensors.with(new_tree); tensors.step();) {
    const auto found = old.find(tensors.text(0));
    if (found != old.end()) mapping.positions.emplace_back(found->second.first, tensors.integer(1));
    // Only parameters are sampled.
    mapping.needs_reading |= found == old.end() || (tensors.integer(2) != 0 && !found->second.second);
  }
  mapping.needs_reading |= mapping.positions.size() != old.size();
  return mapping;
}

// Moves the values to a new set, so that no position is taken while another row still holds it.
void move_to_tree(Connection& index, std::int64_t set_id, std::int64_t tree_id, const TreeMapping& mapping) {
  const std::int64_t new_id = index.cached("SELECT max(id) + 1 FROM _value_set").integer_for().value_or(1);
  for (const auto& [from, to] : mapping.positions) {
    index.cached("UPDATE _value SET id = ? WHERE id = ?")
        .run((new_id << kPositionBits) + to, (set_id << kPositionBits) + from);
  }
  index.cached("DELETE FROM _value WHERE id >= ? AND id < ?")
      .run(set_id << kPositionBits, (set_id + 1) << kPositionBits);
  index.cached("UPDATE _value_set SET id = ?, tree_id = ?, needs_reading = needs_reading OR ? WHERE id = ?")
      .run(new_id, tree_id, mapping.needs_reading, set_id);
}

// Whether an item that is not in the index may only be out of view.
bool may_be_hidden(Connection& index, std::string_view item) {
  const std::optional<std::string> around = indexed_checkpoint_around(index, item);
  return around &&
         index.cached("SELECT 1 FROM _checkpoint WHERE path = ? AND status != 'complete'").integer_for(Path{*around});
}

struct UnlinkedSet {
  std::int64_t id;
  std::string path;
  std::int64_t tree_id;
  Amount item_id;
  std::int64_t checkpoint_id;
  std::int64_t item_tree_id;
  bool is_complete;
  bool has_same_files;
};

std::vector<UnlinkedSet> load_unlinked_sets(Connection& index) {
  Statement select = index.prepare(R"(
    SELECT s.id, s.path, s.tree_id, i.id, i.checkpoint_id, i.tree_id, i.status = 'complete', i.stamp = s.stamp
    FROM _value_set AS s LEFT JOIN _item AS i ON i.id = (SELECT max(id) FROM _item WHERE path = s.path)
    WHERE s.item_id IS NULL ORDER BY s.tree_id, i.tree_id)");
  std::vector<UnlinkedSet> sets;
  while (select.step()) {
    sets.push_back({select.integer(0), select.path(1), select.integer(2), select.amount(3), select.integer(4),
                    select.integer(5), select.integer(6) != 0, select.integer(7) != 0});
  }
  return sets;
}

}  // namespace

void refresh_value_totals(Connection& index, std::int64_t checkpoint_id) { ValueTotals(index, checkpoint_id).store(); }

void relink_values(Connection& index) {
  std::set<std::int64_t> checkpoints;
  bool frees_trees = false;
  std::pair<std::int64_t, std::int64_t> mapped_trees;
  TreeMapping mapping;
  for (const UnlinkedSet& set : load_unlinked_sets(index)) {
    if (set.item_id ? !set.is_complete : may_be_hidden(index, set.path)) continue;
    if (!set.has_same_files) {
      index.cached("DELETE FROM _value_set WHERE id = ?").run(set.id);
      frees_trees = true;
      continue;
    }
    index.cached("UPDATE _value_set SET item_id = ? WHERE id = ?").run(set.item_id, set.id);
    checkpoints.insert(set.checkpoint_id);
    const std::pair trees(set.tree_id, set.item_tree_id);
    if (trees.first == trees.second) continue;
    if (std::exchange(mapped_trees, trees) != trees) mapping = map_trees(index, trees.first, trees.second);
    move_to_tree(index, set.id, set.item_tree_id, mapping);
    frees_trees = true;
  }
  for (const std::int64_t id : checkpoints) refresh_value_totals(index, id);
  if (frees_trees) drop_unused_rows(index);
}

}  // namespace ckptdb::db
