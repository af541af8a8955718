#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/inspect/listing.h"
#include "analysis/inspect/model_search.h"
#include "analysis/inspect/tensor_search.h"

namespace ckptdb::analysis {

struct Search {
  TensorFilter tensors;
  std::optional<ModelMatches> like;
  bool only_latest = false;
};

// The checkpoints that a search finds. It holds only their ids, and reads a row when it is asked for.
class FoundCheckpoints {
 public:
  FoundCheckpoints(db::Connection& index, const Scope& scope, const Search& search);

  // They are in the natural order of their paths.
  [[nodiscard]] const std::vector<std::int64_t>& ids() const { return ids_; }

  // Counts those that are left out because a shape or dtype is unknown.
  [[nodiscard]] std::int64_t undecided() const { return undecided_; }

  // There are a few columns of `checkpoints`. A tensor filter adds `matches`, and the `name`, `dtype` and `shape` of
  // the first match, which is a weight if any matches. `like` adds the column `like`, which is `architecture` or
  // `names`.
  [[nodiscard]] const std::vector<std::string>& columns() const { return row_.columns; }

  // The row lasts until the next call.
  ViewRows::Row row(std::int64_t id);

 private:
  enum class Verdict : std::uint8_t { no, undecided, yes };

  Verdict verdict_on(std::int64_t id);

  const Search& search_;
  db::Statement select_row_;
  TensorSearch tensors_;
  std::vector<std::int64_t> ids_;
  std::int64_t undecided_ = 0;
  ViewRows row_;
};

// Expands short names such as `bf16` and `f32` to NumPy's. Any other name is only made lower case.
std::string full_dtype_name(const std::string& typed);

// Suggests what to try after a filter found nothing. The result may be empty.
std::string advice_on(db::Connection& index, const TensorFilter& filter);

}  // namespace ckptdb::analysis
