#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/problem.h"
#include "model/role.h"
#include "util/checked.h"

// What reading tensors' values finds.
namespace ckptdb::model {

// The fields are those of the `tensor_values` view.
struct Summary {
  std::uint64_t digest = 0;
  Amount nan_count;
  Amount inf_count;
  Amount zero_count;
  std::optional<double> min_value;
  std::optional<double> max_value;
  std::optional<double> mean;
  std::optional<double> rms;
  std::string sample;  // Some elements, at positions that only its size decides, as little-endian bfloat16.

  [[nodiscard]] std::int64_t non_finite_count() const { return nan_count.value_or(0) + inf_count.value_or(0); }
};

// Training cannot go on from a NaN or an infinity in a tensor of such a role. Elsewhere one may be a mask.
constexpr bool must_be_finite(Role role) { return role == Role::param || role == Role::ema || role == Role::optimizer; }

struct TensorValues {
  std::string keys;  // A JSON array.
  Summary summary;
};

struct ItemValues {
  std::string location;
  std::int64_t stamp = 0;
  std::vector<TensorValues> tensors;
  std::optional<Problem> fault;  // The first damage that kept some tensors from being read.
};

}  // namespace ckptdb::model
