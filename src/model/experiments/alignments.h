#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/experiments/facts.h"

// Lists the ways in which a series of saves may line up with a log. model/experiments/matching.h chooses among them.
namespace ckptdb::model {

using SaveSeries = std::span<const SaveFacts* const>;

// Curves that count in one unit.
struct Grid {
  std::vector<const Curves::value_type*> curves;  // Validations come first, and then the curves with fewer points.
  Axis axis = Axis::unstated;
  std::int64_t first = 0;
  std::int64_t last = 0;
  const Curve* epochs = nullptr;  // It gives the epoch at each of their steps.
  Amount first_trained{};         // The number of the first epoch, if they count epochs and it is 0 or 1.
  std::int64_t modified_ms = 0;
  bool is_of_evaluation = false;  // Its job may have logged each point long after the save.

  [[nodiscard]] const Curve& lead() const { return curves.front()->second; }
  [[nodiscard]] bool is_validated() const { return lead().width <= 1 && names_a_validation(curves.front()->first); }
};

std::vector<Grid> grids_of(const Curves& curves);

struct Alignment {
  enum class By : std::uint8_t { step, updates, epoch, logged_epoch, count, other_curves, time };

  // A save gets a curve's last point in this range.
  struct Range {
    std::int64_t from;
    std::int64_t to;
  };

  By by;
  int offset = 0;         // What is added to a save's epoch.
  bool is_shown = false;  // The counters, or the ends of the two sequences, show it without a score or a time.
  std::vector<std::optional<Range>> ranges{};  // One for each save.

  [[nodiscard]] bool counts_steps() const { return by == By::step || by == By::updates; }
};

std::vector<Alignment> alignments_of(SaveSeries saves, const Grid& grid);

// The time from a point to the nearer of its neighbours, or 0 if that is unknown.
std::int64_t spacing_ms(const Curve& curve, std::int64_t step);

}  // namespace ckptdb::model
