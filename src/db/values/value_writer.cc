#include "db/values/value_writer.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "db/connection/sqlite.h"
#include "db/values/value_sets.h"
#include "model/problem_codes.h"
#include "model/values.h"
#include "util/clock.h"
#include "util/limits.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

// Equal sizes and times only suggest that an item is a copy of files that were read before. Its values decide.

// Rot changes a few elements, while training changes nearly all.
bool is_mostly_other(std::string_view sample, std::string_view other) {
  if (sample.size() != other.size()) return false;
  std::size_t count = 0;
  for (std::size_t at = 0; at < sample.size(); at += 2) count += sample.substr(at, 2) != other.substr(at, 2) ? 1 : 0;
  return count > 1 && 4 * count > sample.size();
}

struct Comparison {
  std::int64_t tensor_count = 0;
  std::int64_t differing_count = 0;
  bool has_other_sample = false;
  bool differs_where_rotten = true;  // The tensors that differ are exactly those marked as changed.

  [[nodiscard]] bool looks_like_rot() const {
    return !has_other_sample && (differing_count <= 1 || 2 * differing_count <= tensor_count);
  }
};

Comparison compare_with_set(Connection& index, std::int64_t set_id, const model::ItemValues& values) {
  std::unordered_map<std::string_view, const model::Summary*> by_keys;
  for (const auto& [keys, summary] : values.tensors) by_keys.emplace(keys, &summary);
  Statement& row = index.cached(R"(
    SELECT l.keys, v.digest, v.is_changed, v.sample FROM tree_tensors AS l CROSS JOIN _value AS v ON v.id = ?2 + l.position
    WHERE l.tree_id = (SELECT tree_id FROM _value_set WHERE id = ?1))");
  Comparison comparison;
  for (row.with(set_id, set_id << kPositionBits); row.step();) {
    const auto found = by_keys.find(row.text(0));
    const model::Summary* now = found != by_keys.end() ? found->second : nullptr;
    if (now == nullptr && (values.fault || values.lacks_decoder)) continue;
    const bool differs = now == nullptr || static_cast<std::int64_t>(now->digest) != row.integer(1);
    ++comparison.tensor_count;
    comparison.differing_count += differs ? 1 : 0;
    comparison.differs_where_rotten &= differs == (row.integer(2) != 0);
    comparison.has_other_sample |= differs && now != nullptr && is_mostly_other(row.text(3), now->sample);
  }
  return comparison;
}

// A hash of all the keys and digests of a reading. None unless everything was read.
Amount digest_of_item(const model::ItemValues& values) {
  if (values.fault || values.lacks_decoder) return std::nullopt;
  Hasher hasher;
  Hash sum;
  for (const auto& [keys, summary] : values.tensors) sum += hasher.add(keys).add(summary.digest).finish();
  return static_cast<std::int64_t>(sum.low);
}

// Whether `values` are the set's own, perhaps with rot, and not another checkpoint's. Without `is_likely`, they must
// match what was read before, with no new rot.
bool is_reading_of(Connection& index, std::int64_t set_id, const model::ItemValues& values, bool is_likely) {
  if (index.cached("SELECT 1 FROM _value_set WHERE id = ? AND ? IN (digest, rotten_digest)")
          .integer_for(set_id, digest_of_item(values)))
    return true;
  const Comparison comparison = compare_with_set(index, set_id, values);
  // An index of version 2 marks the rotten tensors, but has no digest of them.
  const bool repeats_rot =
      comparison.differing_count > 0 && comparison.differs_where_rotten &&
      index.cached("SELECT 1 FROM _value_set WHERE id = ? AND rotten_digest IS NULL").integer_for(set_id);
  return is_likely ? repeats_rot || comparison.looks_like_rot() : repeats_rot && comparison.looks_like_rot();
}

// For an item with no value set: the set of the item that it was copied from, if `values` confirm the copy.
Amount find_original_set(Connection& index, std::int64_t item_id, const model::ItemValues& values) {
  Statement& same_rot = index.cached(R"(
    SELECT id, data_stamp = (SELECT data_stamp FROM _item WHERE id = ?2) FROM _value_set
    WHERE findings IS NOT NULL AND rotten_digest = ?1 ORDER BY 2 DESC)");
  // A copy that lost its modification times still has the same rotten values.
  if (same_rot.with(digest_of_item(values), item_id).step()) {
    const std::int64_t id = same_rot.integer(0);
    const bool has_same_times = same_rot.integer(1) != 0;
    same_rot.reset();
    if (has_same_times || compare_with_set(index, id, values).looks_like_rot()) return id;
  }
  Statement& guess = index.cached(
      "SELECT set_id, is_likely FROM _value_guess AS g CROSS JOIN _value_set AS s ON s.id = set_id WHERE g.item_id = "
      "?");
  if (!guess.with(item_id).step()) return std::nullopt;
  const std::int64_t set_id = guess.integer(0);
  const bool is_likely = guess.integer(1) != 0;
  guess.reset();
  return is_reading_of(index, set_id, values, is_likely) ? Amount(set_id) : std::nullopt;
}

static_assert(limits::kLeaves <= 1U << kPositionBits);

// Packs a statistic as an integer if it can: see _value in schema/migrations/0002_values.sql. A float32 then takes four
// bytes, and a bfloat16 two.
Value shortest_form(std::optional<double> number) {
  if (!number) return {};
  for (int shift = 0; shift < 63 && std::abs(std::ldexp(*number, shift)) < 0x1p40; ++shift) {
    const double scaled = std::ldexp(*number, shift);
    if (scaled == std::trunc(scaled)) return static_cast<std::int64_t>(scaled) * 64 + shift;
  }
  return *number;
}

std::optional<Blob> sample_of(const model::Summary& summary) {
  return summary.sample.empty() ? std::nullopt : std::optional(Blob{summary.sample});
}

// Returns whether any tensor's digest differs from the stored one.
bool store_tensors(Connection& index, std::int64_t set_id, std::int64_t tree_id, const model::ItemValues& values) {
  std::unordered_map<std::string_view, const model::Summary*> by_keys;
  for (const auto& [keys, summary] : values.tensors) by_keys.emplace(keys, &summary);
  Statement& leaves = index.cached("SELECT position, keys FROM tree_tensors WHERE tree_id = ? ORDER BY position");
  Statement& upsert = index.cached(R"(
    INSERT INTO _value VALUES (?, ?, 0, ?, ?, ?, ?7, ?8, ?9, ?10, ?6) ON CONFLICT DO UPDATE
    SET is_changed = digest != excluded.digest, sample = coalesce(sample, iif(digest = excluded.digest, ?6, NULL)))");
  for (leaves.with(tree_id); leaves.step();) {
    const auto found = by_keys.find(leaves.text(1));
    if (found == by_keys.end()) continue;
    const model::Summary& one = *found->second;
    upsert.with((set_id << kPositionBits) + leaves.integer(0), one.digest, one.nan_count, one.inf_count, one.zero_count,
                sample_of(one));
    int parameter = 7;
    for (const std::optional<double> number : {one.min_value, one.max_value, one.mean, one.rms})
      upsert.bind_value(parameter++, shortest_form(number));
    upsert.finish();
  }
  return index.cached("SELECT 1 FROM _value WHERE id >= ? AND id < ? AND is_changed")
      .integer_for(set_id << kPositionBits, (set_id + 1) << kPositionBits)
      .has_value();
}

struct KnownSet {
  std::int64_t id;
  std::int64_t read_ns = 0;
  Amount digest{};  // None if another version of the reader made it.
  std::string doubt{};
};

std::optional<KnownSet> set_of(Connection& index, std::int64_t item_id, const model::ItemValues& values) {
  Statement& select = index.cached(
      "SELECT id, read_ns, iif(reader = ?, digest, NULL), doubt FROM _value_set WHERE path = ? AND item_id = ?");
  if (!select.with(values.reader, Path{values.location}, item_id).step()) return std::nullopt;
  KnownSet set{select.integer(0), select.integer(1), select.amount(2), std::string(select.text(3))};
  select.reset();
  return set;
}

// Unlinks a set that turned out to be another checkpoint's. A former item keeps it, in case those files come back.
void give_up_set(Connection& index, std::int64_t set_id) {
  index.execute_cached(R"(
    INSERT INTO _former_item (path, stamp, data_stamp, set_id, lost_at) SELECT '', stamp, data_stamp, id, ?2
    FROM _value_set WHERE id = ?1;
    UPDATE _value_set SET item_id = NULL WHERE id = ?1)",
                       set_id, unix_seconds());
}

// A copy starts from the digests of its original.
KnownSet add_set(Connection& index, std::int64_t item_id, const model::ItemValues& values) {
  if (const Amount original = find_original_set(index, item_id, values)) {
    SetLinker(index).copy(*original, item_id);
  } else {
    index.execute_cached(R"(
      INSERT INTO _value_set (path, item_id, tree_id, stamp, data_stamp, read_ns)
      SELECT path, id, tree_id, ?2, data_stamp, 0 FROM _item WHERE id = ?1;
      DELETE FROM _value_guess WHERE item_id = ?1)",
                         item_id, values.stamp);
  }
  return *set_of(index, item_id, values);
}

// Damage in files that once read cleanly, and still look the same, is rot.
std::optional<model::Problem> fault_of(const model::ItemValues& values, const KnownSet& set, bool has_changed_tensor) {
  std::optional<model::Problem> fault = values.fault;
  if (!set.digest) return fault;
  if (fault) {
    fault->code = model::Code::values_changed;
    fault->message = "It decoded when it was first read, and its files look the same. " + fault->message;
  } else if (!has_changed_tensor && digest_of_item(values).value_or(*set.digest) != set.digest) {
    fault = model::make_problem(model::Code::values_changed, values.location,
                                "Its tensors' names, shapes, dtypes or values differ from when it was first read, "
                                "although its files look the same.");
  }
  return fault;
}

}  // namespace

Amount store_values(Connection& index, const model::ItemValues& values) {
  Statement& item = index.cached(
      "SELECT id, checkpoint_id, tree_id FROM _item WHERE path = ?1 AND status = 'complete' AND coalesce(stamp, ?2) = "
      "?2");
  if (!item.with(Path{values.location}, values.stamp).step()) return std::nullopt;
  const std::int64_t item_id = item.integer(0);
  const std::int64_t checkpoint_id = item.integer(1);
  const std::int64_t tree_id = item.integer(2);
  item.reset();

  // An index that release 1.0 wrote has no stamps until it is next scanned, so its sets may be of older files.
  index.cached("DELETE FROM _value_set WHERE path = ? AND item_id = ? AND stamp != ?")
      .run(Path{values.location}, item_id, values.stamp);
  std::optional<KnownSet> known = set_of(index, item_id, values);
  if (known && known->read_ns >= values.read_ns) return std::nullopt;
  if (known && known->doubt == "copied" && !is_reading_of(index, known->id, values, true)) {
    give_up_set(index, known->id);
    known.reset();
  }
  const KnownSet set = known ? *known : add_set(index, item_id, values);
  const Amount digest = digest_of_item(values);
  // If every earlier reading found damage, the files have been repaired, and the earlier values prove nothing.
  if (digest) {
    index
        .cached(R"(
      DELETE FROM _value WHERE id >= ?2 AND id < ?3 AND EXISTS (
        SELECT 1 FROM _value_set WHERE id = ?1 AND digest IS NULL AND fault_code != 'values_changed'))")
        .run(set.id, set.id << kPositionBits, (set.id + 1) << kPositionBits);
  }
  bool has_changed_tensor = store_tensors(index, set.id, tree_id, values);
  // The item's digest is unchanged, so a tensor row that disagrees came from a damaged index.
  if (digest && digest == set.digest && (has_changed_tensor || set.doubt == "salvaged")) {
    index.cached("DELETE FROM _value WHERE id >= ? AND id < ?")
        .run(set.id << kPositionBits, (set.id + 1) << kPositionBits);
    has_changed_tensor = store_tensors(index, set.id, tree_id, values);
  }
  const bool is_rotten = has_changed_tensor || (set.digest && digest != set.digest);
  index
      .cached(R"(
    UPDATE _value_set SET read_ns = ?2, rotten_digest = ?3, needs_reading = 0, doubt = NULL, fault_code = NULL,
      fault_location = NULL, fault_message = NULL
    WHERE id = ?1)")
      .run(set.id, values.read_ns, is_rotten ? digest : std::nullopt);
  if (digest && !set.digest && !has_changed_tensor) {
    index.cached("UPDATE _value_set SET digest = ?, reader = ? WHERE id = ?").run(digest, values.reader, set.id);
  }
  if (const std::optional<model::Problem> fault = fault_of(values, set, has_changed_tensor)) {
    index.cached("UPDATE _value_set SET fault_code = ?, fault_location = ?, fault_message = ? WHERE id = ?")
        .run(to_string(fault->code), Path{fault->location}, valid_utf8(fault->message), set.id);
  }
  return checkpoint_id;
}

}  // namespace ckptdb::db
