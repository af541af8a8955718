#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/common/opened_checkpoint.h"
#include "analysis/inspect/shapes.h"
#include "model/role.h"

namespace ckptdb::analysis {

// A sum that may lack some of its terms.
struct AtLeast {
  std::int64_t value = 0;
  bool is_exact = true;

  static AtLeast of(Amount exact, Amount least = std::nullopt) {
    return {exact.value_or(least.value_or(0)), exact.has_value()};
  }
  AtLeast& operator+=(const AtLeast& other) {
    is_exact = is_exact && other.is_exact && plus(value, other.value);
    value = saturating_plus(value, other.value);
    return *this;
  }
};

struct TensorTotals {
  AtLeast tensors;
  AtLeast elements;
  AtLeast logical_bytes;
  AtLeast stored_bytes;

  TensorTotals& operator+=(const TensorTotals& other) {
    tensors += other.tensors;
    elements += other.elements;
    logical_bytes += other.logical_bytes;
    stored_bytes += other.stored_bytes;
    return *this;
  }
};

// A row of the `leaves` view.
struct LeafRow {
  std::string item;  // The item's name.
  bool item_is_checkpoint = false;
  std::string keys;
  std::string path;
  model::Role role = model::Role::other;
  std::optional<std::string> name;
  std::optional<std::string> slot;
  bool is_tensor = true;
  std::optional<std::string> value_type;
  std::optional<std::string> dtype;
  KnownShape shape;
  std::optional<std::string> mesh;
  std::optional<std::string> partition_spec;
  TensorTotals totals;

  [[nodiscard]] const std::string& name_or_path() const { return name ? *name : path; }
  [[nodiscard]] std::string path_in_checkpoint() const;
};

struct ItemRow {
  std::string name;
  std::string status;
  std::optional<std::string> format;
  bool is_whole = true;  // All its leaves could be read.
};

struct Contents {
  std::vector<ItemRow> items;  // In natural order, as are the leaves.
  std::vector<LeafRow> leaves;

  // Drops the leaves of other roles. An empty list keeps everything.
  void keep_only(const std::vector<model::Role>& roles);

  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] model::PerRole<TensorTotals> totals_by_role() const;
};

Contents contents_of(const OpenedCheckpoint& opened);

}  // namespace ckptdb::analysis
