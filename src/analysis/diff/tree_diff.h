#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "analysis/diff/listed_tree.h"
#include "analysis/diff/surroundings.h"

// Compares two runs, directories or archives. People delete the original on its word, so whatever it does not show to
// be the same gets a row.
namespace ckptdb::analysis {

enum class Likeness : std::uint8_t { same, different, damaged, only_in_a, only_in_b, not_compared };
using LikenessCounts = std::array<std::int64_t, 6>;

struct TensorVerdict {
  Likeness likeness;  // `same`, `different` or `not_compared`.
  std::string why;
};

struct TreeRequest {
  bool reads_data = false;
  bool only_tensors = false;  // The user chose roles, so neither files nor their bytes are compared.

  // Compares the tensors of the checkpoints at two locations. It is called only where the files leave a doubt.
  std::function<TensorVerdict(const std::string& a, const std::string& b)> compare_tensors;

  std::function<void(std::int64_t bytes)> on_tick;  // Gets the bytes compared so far, on the caller's thread.
};

struct TreeComparison {
  std::vector<PathChange> changes;  // Those of checkpoints come first, and then the paths are in natural order.
  LikenessCounts checkpoints{};
  LikenessCounts other_files{};  // All that store no tensors, inside checkpoints or outside.

  [[nodiscard]] bool has_differences() const;
  [[nodiscard]] bool is_same() const;  // Nothing differs, and nothing was passed over.
};

TreeComparison compare_trees(const ListedTree& a, const ListedTree& b, const TreeRequest& request);

}  // namespace ckptdb::analysis
