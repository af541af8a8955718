#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "db/queries/values.h"

namespace ckptdb::analysis {

struct Similarity {
  double similarity = 0;       // 1 for equal weights, and about 0 for unrelated ones.
  double identical_share = 0;  // Of the elements, those in tensors that are equal bit for bit.
};

// Compares the parameters of other checkpoints with those of one, by their digests and samples. docs/values.md gives
// the formula.
class WeightsComparer {
 public:
  // `ours` must outlive it.
  explicit WeightsComparer(const std::vector<db::Parameter>& ours);

  // None if no tensor of theirs is identical to one of ours, or has its name and shape.
  [[nodiscard]] std::optional<Similarity> compare(const std::vector<db::Parameter>& theirs) const;

 private:
  const std::vector<db::Parameter>& ours_;
  double elements_ = 0;
  std::multimap<std::pair<std::string_view, std::string_view>, std::size_t> by_name_and_shape_;
  std::multimap<std::int64_t, std::size_t> by_digest_;
};

}  // namespace ckptdb::analysis
