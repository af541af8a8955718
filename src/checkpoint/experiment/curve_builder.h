#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/experiment.h"

namespace ckptdb::experiment {

// Sums up a curve of any length in bounded memory. Its points must come in order of step.
class CurveBuilder {
 public:
  static constexpr std::size_t kMostShownPoints = 256;

  // The points at these steps, or else at the step before, are kept too. They are sorted, and must outlive this.
  explicit CurveBuilder(std::span<const std::int64_t> sampled_steps) : steps_left_(sampled_steps) {}

  // A point with the same step as the last one replaces it.
  void add(const model::Point& point) {
    if (pending_ && pending_->step != point.step) accept(*pending_);
    pending_ = point;
  }

  // It shows about `shown_points`, and all if there are no more than that. There must have been a point.
  model::Curve finish(std::size_t shown_points) &&;

 private:
  // Consecutive points, of which the lowest and the highest stand for all.
  struct Bucket {
    model::Point low;
    model::Point high;

    void add(const model::Point& point);
  };

  void accept(const model::Point& point);
  void sample(const model::Point& point);
  void merge_buckets(std::size_t count);

  model::Curve curve_;
  std::optional<model::Point> pending_;
  model::Point first_;
  std::optional<model::Point> first_non_finite_;
  std::optional<model::Point> last_finite_;
  std::optional<model::Point> after_last_finite_;
  std::int64_t gap_ = 0;          // The points since the last finite one.
  std::int64_t longest_gap_ = 0;  // Of those that a finite point has ended.

  std::vector<Bucket> buckets_;
  std::int64_t points_per_bucket_ = 1;

  std::span<const std::int64_t> steps_left_;
  std::vector<model::Point> samples_;
  bool last_sample_is_stand_in_ = false;  // It is kept only in case the next step has no point.
};

}  // namespace ckptdb::experiment
