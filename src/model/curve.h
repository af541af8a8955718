#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "util/checked.h"

// One logged scalar of any length, in bounded memory, and what a restart does to it.
namespace ckptdb::model {

// What a log says that its steps count. An event file does not say. The index stores these numbers.
enum class Axis : std::uint8_t { unstated = 0, steps = 1, epochs = 2 };

struct Point {
  std::int64_t step = 0;
  double value = 0;          // May be NaN or infinite.
  std::int64_t time_ms = 0;  // 0 if the log does not say when it was written.

  [[nodiscard]] bool is_finite() const { return std::isfinite(value); }
};

// Consecutive points, of which only these few are kept. A stretch ends in a finite point, unless it has none.
struct Stretch {
  Point first;
  Point last;
  Point low;  // `low` and `high` are finite if any point is.
  Point high;
  Point bad;  // The first point that is not finite, or else a finite one.
  std::int64_t count = 1;
  std::int64_t leading_gap = 0;  // A gap is a run of points that are not finite.
  std::int64_t longest_gap = 0;  // Of those after the leading one.
  std::int64_t log = 0;          // Which log it came from, once several are joined.

  static Stretch of(const Point& point, std::int64_t log = 0);
  [[nodiscard]] bool is_all_bad() const { return !low.is_finite(); }
  void absorb(const Stretch& next);
};

// Sorted steps after which a stretch must end, so that the last point up to each of them stays known.
using Breaks = std::span<const std::int64_t>;

// A short curve has a stretch for each point. A long one is thinned: its stretches then end at the multiples of a round
// number, where jobs are most likely to save and to restart.
class Curve {
 public:
  Axis axis = Axis::unstated;
  bool is_epoch = false;   // A stretch also ends wherever the whole part of the value changes.
  std::int64_t width = 0;  // The round number, or 0 if the curve is not thinned.
  std::vector<Stretch> stretches;

  [[nodiscard]] const Point& first() const { return stretches.front().first; }
  [[nodiscard]] const Point& last() const { return stretches.back().last; }

  // The point must come after the last one. Call thin() now and then.
  void append(const Point& point, Breaks breaks);

  // Joins stretches until the curve has at most `most`, besides those that end at a break.
  void thin(std::size_t most, Breaks breaks);

  // Both are exact unless the step lies within a stretch, which splits_a_stretch() tells. put() then does nothing.
  void put(const Stretch& point);
  void cut_from(std::int64_t step);
  [[nodiscard]] bool splits_a_stretch(std::int64_t step) const;

  // The stretch that holds the last point up to `step`, or null.
  [[nodiscard]] const Stretch* up_to(std::int64_t step) const;

  // The last point from `from` to `to`. None if there is none, or if it was thinned away.
  [[nodiscard]] std::optional<Stretch> last_between(std::int64_t from, std::int64_t to) const;

  // At least this many points, and exactly so many unless a cut has hidden some.
  [[nodiscard]] std::int64_t count() const;

  // Counts points that an earlier release thinned away.
  void add_hidden_points(std::int64_t count) { hidden_count_ += count; }

  struct Figures {
    Amount count;  // This and the next two are unknown if a cut within a stretch has hidden them.
    std::optional<Point> lowest;
    std::optional<Point> highest;
    bool has_finite = false;
    Amount non_finite_step;
    Amount diverged_step;  // Where the curve turned NaN or infinite for good.
  };
  [[nodiscard]] Figures figures() const;

  // About `most` points to draw, in order of step. They include the ends, the extremes and the turn to NaN.
  [[nodiscard]] std::vector<Point> points_to_show(std::size_t most) const;

 private:
  friend class Packer;
  friend class Unpacker;

  [[nodiscard]] bool may_join(const Stretch& one, const Stretch& next, std::int64_t open_until) const;
  [[nodiscard]] std::int64_t end_of_stretch_at(std::int64_t step, Breaks breaks) const;

  std::int64_t open_until_ = INT64_MIN;  // The highest step that the last stretch but one may take.
  std::int64_t hidden_count_ = 0;
  bool is_count_known_ = true;
  double hidden_low_ = INFINITY;
  double hidden_high_ = -INFINITY;
};

using Curves = std::map<std::string, Curve, std::less<>>;

// Whether a curve's name says that it counts epochs, that it is measured on held-out data, or that it rates the model.
bool names_the_epoch(std::string_view name);
bool names_a_validation(std::string_view name);
bool names_a_rating(std::string_view name);

// How later writes relate to the curves so far.
enum class Overlap : std::uint8_t {
  none,     // They add to the curves, repeat them or replace single points.
  resumed,  // They go back, and on from there.
  anew,     // They go back to the start, with other values.
};
Overlap overlap_of(const Curves& earlier, const Curves& later);

// Adds later writes. A restart drops the earlier points from its step on, as in TensorBoard, whereas a point that is
// merely out of order replaces only its own step. Returns the steps at which a break would have made the result exact.
std::vector<std::int64_t> overlay(Curves& curves, Curves later);

// Gives the value at the curve's last step again. A validation that repeats an earlier value is of the best model,
// which a trainer loaded at the end, and is left out.
void rewrite_point(Curve& curve, std::string_view name, const Stretch& point);

// Drops all points from `step` on, as an event file may ask.
void purge(Curves& curves, std::int64_t step);

// The compact form in which the index keeps a log's curves.
std::string pack(const Curves& curves);
Curves unpack(std::string_view bytes, std::int64_t log = 0);

}  // namespace ckptdb::model
