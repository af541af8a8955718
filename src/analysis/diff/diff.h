#pragma once

#include <string_view>
#include <vector>

#include "analysis/inspect/contents.h"

namespace ckptdb::analysis {

struct TensorPair {
  const LeafRow* before = nullptr;
  const LeafRow* after = nullptr;

  [[nodiscard]] const LeafRow& either() const { return after != nullptr ? *after : *before; }
};

// `unsure` is no proven change: one device's pieces differ, and a true shape is unknown.
enum class ChangeKind : std::uint8_t { removed, added, shape, dtype, unsure };

std::string_view to_string(ChangeKind kind);

struct Change {
  ChangeKind kind;
  TensorPair tensors;
  const LeafRow* renamed = nullptr;  // For one removed or added: the tensor on the other side that it likely is.

  [[nodiscard]] bool is_transposed() const;
};

// It points into the leaves that were compared.
struct Comparison {
  std::vector<Change> changes;  // By role, slot and name.
  std::vector<TensorPair> matched;
  std::int64_t identical = 0;       // Of those matched, with a known and equal shape and dtype.
  std::int64_t unknown_shapes = 0;  // Of those matched, with no proof either way.
  std::int64_t unknown_dtypes = 0;

  [[nodiscard]] std::int64_t count(ChangeKind kind) const;
  [[nodiscard]] bool has_differences() const { return std::ssize(changes) > count(ChangeKind::unsure); }
};

// Matches tensors by role, slot and name, whatever items hold them. Other leaves are left out.
Comparison compare(const std::vector<LeafRow>& before, const std::vector<LeafRow>& after);

}  // namespace ckptdb::analysis
