#include "checkpoint/experiment/curve_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ckptdb::experiment {

using model::Point;

void CurveBuilder::Bucket::add(const Point& point) {
  if (!std::isfinite(point.value)) return;
  if (!std::isfinite(low.value)) low = high = point;
  if (point.value < low.value) low = point;
  if (point.value > high.value) high = point;
}

void CurveBuilder::accept(const Point& point) {
  if (curve_.point_count == 0) first_ = point;
  curve_.last = point;
  if (std::isfinite(point.value)) {
    last_finite_ = point;
    after_last_finite_.reset();
    longest_gap_ = std::max(longest_gap_, std::exchange(gap_, 0));
  } else {
    ++gap_;
    if (!first_non_finite_) first_non_finite_ = point;
    if (last_finite_ && !after_last_finite_) after_last_finite_ = point;
  }

  const bool starts_bucket = (curve_.point_count++ & (points_per_bucket_ - 1)) == 0;
  if (starts_bucket && buckets_.size() == kMostShownPoints) {
    merge_buckets(kMostShownPoints / 2);
    points_per_bucket_ *= 2;
  }
  starts_bucket ? buckets_.push_back({point, point}) : buckets_.back().add(point);
  if (!steps_left_.empty() && point.step >= steps_left_.front() - 1) sample(point);
}

void CurveBuilder::sample(const Point& point) {
  while (!steps_left_.empty() && steps_left_.front() < point.step) steps_left_ = steps_left_.subspan(1);
  if (steps_left_.empty() || steps_left_.front() - 1 > point.step) return;
  const bool is_at_step = steps_left_.front() == point.step;
  if (is_at_step && last_sample_is_stand_in_ && samples_.back().step == point.step - 1) samples_.pop_back();
  samples_.push_back(point);
  samples_.back().is_shown = false;
  last_sample_is_stand_in_ = !is_at_step;
}

void CurveBuilder::merge_buckets(std::size_t count) {
  std::vector<Bucket> merged;
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    if (i * count / buckets_.size() == merged.size()) merged.push_back(buckets_[i]);
    merged.back().add(buckets_[i].low);
    merged.back().add(buckets_[i].high);
  }
  buckets_ = std::move(merged);
}

model::Curve CurveBuilder::finish(std::size_t shown_points) && {
  accept(*pending_);
  if (std::cmp_greater(curve_.point_count, shown_points)) merge_buckets(shown_points / 2);
  std::vector<Point>& points = curve_.points;
  for (const Bucket& bucket : buckets_) points.insert(points.end(), {bucket.low, bucket.high});
  points.insert(points.end(), {first_, curve_.last});
  for (const auto& point : {first_non_finite_, last_finite_, after_last_finite_}) {
    if (point) points.push_back(*point);
  }
  // The samples come last, so a point that is both shown and sampled stays shown.
  points.insert(points.end(), samples_.begin(), samples_.end());
  std::ranges::stable_sort(points, {}, &Point::step);
  points.erase(std::ranges::unique(points, {}, &Point::step).begin(), points.end());

  merge_buckets(1);
  if (last_finite_) {
    curve_.lowest = buckets_.front().low;
    curve_.highest = buckets_.front().high;
  }
  if (first_non_finite_) curve_.non_finite_step = first_non_finite_->step;
  // Healthy jobs log NaN for "not measured", and an infinite norm whenever float16 overflows.
  if (after_last_finite_ && gap_ > longest_gap_) curve_.diverged_step = after_last_finite_->step;
  return std::move(curve_);
}

}  // namespace ckptdb::experiment
