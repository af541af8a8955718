#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/inspect/shapes.h"
#include "db/sqlite.h"
#include "model/role.h"

namespace ckptdb::analysis {

// A single tensor must meet all the conditions that are set.
struct TensorFilter {
  std::optional<std::string> name;  // A glob for its name or its path.
  std::optional<ShapePattern> shape;
  std::optional<std::string> dtype;
  std::vector<model::Role> roles;

  [[nodiscard]] bool is_empty() const { return !name && !shape && !dtype && roles.empty(); }
};

struct TensorMatches {
  std::int64_t count = 0;
  bool may_have_more = false;  // Some tensor might match, but its shape or dtype is unknown.
  model::Role first_role = model::Role::other;
  std::vector<db::Value> first;  // Name, dtype, shape.

  void add(const TensorMatches& other);
};

// Looks at each distinct tree once, however many steps share it.
class TensorSearch {
 public:
  TensorSearch(db::Connection& index, const TensorFilter& filter) : index_(index), filter_(filter) {}

  TensorMatches in_checkpoint(Amount id);

 private:
  TensorMatches in_tree(std::int64_t id);
  bool is_ruled_out(const db::Statement& row, model::Role role);

  db::Connection& index_;
  const TensorFilter& filter_;
  std::map<std::int64_t, TensorMatches> by_tree_;
  std::map<std::string, bool> shape_fits_;
};

}  // namespace ckptdb::analysis
