#include "analysis/inspect/tensor_search.h"

#include <algorithm>

#include "util/text.h"

namespace ckptdb::analysis {

void TensorMatches::add(const TensorMatches& other) {
  if (other.count > 0 && (count == 0 || other.first_role < first_role)) {
    first_role = other.first_role;
    first = other.first;
  }
  count += other.count;
  may_have_more |= other.may_have_more;
}

TensorMatches TensorSearch::in_checkpoint(Amount id) {
  TensorMatches matches;
  db::Statement& items = index_.cached("SELECT tree_id FROM items WHERE checkpoint_id = ? AND tree_id ORDER BY item");
  for (items.with(id); items.step();) {
    const auto [known, is_new] = by_tree_.try_emplace(items.integer(0));
    if (is_new) known->second = in_tree(known->first);
    matches.add(known->second);
  }
  return matches;
}

TensorMatches TensorSearch::in_tree(std::int64_t id) {
  TensorMatches matches;
  db::Statement& row = index_.cached(
      "SELECT coalesce(name, path), dtype, shape, path, role FROM tree_tensors WHERE tree_id = ? ORDER BY position");
  for (row.with(id); row.step();) {
    const model::Role role = model::parse_role(row.text(4)).value_or(model::Role::other);
    if (is_ruled_out(row, role)) continue;
    if ((filter_.dtype && row.is_null(1)) || (filter_.shape && row.is_null(2))) {
      matches.may_have_more = true;
    } else {
      matches.add({1, false, role, {row.value(0), row.value(1), row.value(2)}});
    }
  }
  return matches;
}

bool TensorSearch::is_ruled_out(const db::Statement& row, model::Role role) {
  const std::vector<model::Role>& roles = filter_.roles;
  if (!roles.empty() && std::find(roles.begin(), roles.end(), role) == roles.end()) return true;
  if (filter_.dtype && !row.is_null(1) && row.text(1) != *filter_.dtype) return true;
  if (filter_.shape && !row.is_null(2)) {
    const auto [known, is_new] = shape_fits_.try_emplace(std::string(row.text(2)));
    if (is_new) known->second = filter_.shape->matches(known->first);
    if (!known->second) return true;
  }
  return filter_.name && !glob_matches(*filter_.name, std::string(row.text(0))) &&
         !glob_matches(*filter_.name, std::string(row.text(3)));
}

}  // namespace ckptdb::analysis
