#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/inspect/listing.h"
#include "analysis/inspect/model_search.h"

namespace ckptdb::analysis {

// One tensor must pass all that are given.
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
  // A few columns of `checkpoints`. With a tensor filter: `matches`, and the `name`, `dtype` and `shape` of the first,
  // a weight if there is one. With `like`: `like`, which is `architecture` or `names`.
  ViewRows checkpoints;
  std::int64_t undecided = 0;  // Checkpoints left out for want of a shape or dtype.
};

SearchResult find_checkpoints(db::Connection& index, const Scope& scope, const Search& search);

// NumPy's name for `bf16`, `f32` and the like. Any other is returned as it is.
std::string full_dtype_name(const std::string& typed);

// What to try in place of a filter that found nothing, or nothing.
std::string advice_on(db::Connection& index, const TensorFilter& filter);

}  // namespace ckptdb::analysis
