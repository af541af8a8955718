#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/inspect/listing.h"
#include "analysis/inspect/model_search.h"

namespace ckptdb::analysis {

// A single tensor must meet all the conditions that are set.
struct TensorFilter {
  std::optional<std::string> name;  // A glob for its name or its path.
  std::optional<ShapePattern> shape;
  std::optional<std::string> dtype;
  std::vector<model::Role> roles;

  [[nodiscard]] bool is_empty() const { return !name && !shape && !dtype && roles.empty(); }
};

struct Search {
  TensorFilter tensors;
  std::optional<ModelMatches> like;
  bool only_latest = false;
};

struct SearchResult {
  // Has a few columns of `checkpoints`. A tensor filter adds `matches`, and the `name`, `dtype` and `shape` of the
  // first match, which is a weight if any matches. `like` adds the column `like`, which is `architecture` or `names`.
  ViewRows checkpoints;
  std::int64_t undecided = 0;  // Checkpoints left out because a shape or dtype is unknown.
};

SearchResult find_checkpoints(db::Connection& index, const Scope& scope, const Search& search);

// Expands short names such as `bf16` and `f32` to NumPy's. Any other name is only made lower case.
std::string full_dtype_name(const std::string& typed);

// Suggests what to try after a filter found nothing. The result may be empty.
std::string advice_on(db::Connection& index, const TensorFilter& filter);

}  // namespace ckptdb::analysis
