#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/curve.h"

namespace ckptdb::experiment {

// Turns the scalars of one log, in the order of writing, into its curves. Memory does not grow with the log.
class Collector {
 public:
  static constexpr std::size_t kMostCurves = 1000;
  static constexpr std::size_t kLongestName = 256;

  explicit Collector(model::Breaks breaks) : breaks_(breaks) {}

  void add(std::string_view tag, const model::Point& point, model::Axis axis);
  void purge(std::int64_t step);

  // All that has been collected, for a later reading of the same log to go on from. Empty if it cannot be saved.
  [[nodiscard]] std::string state() const;

  // Call it before add(). Returns false if thinning has joined the points around one of the breaks that are not among
  // `earlier_breaks`, so that the log must be read from its start.
  bool restore(std::string state, model::Breaks earlier_breaks);

  // Thins the curves until they are small enough for the index. `sharers` is the number of curves that share the room,
  // if other collectors have some of them.
  model::Curves finish(std::size_t sharers = 0);

  // The steps at which a restart fell within a thinned stretch. Reading the log again with breaks there is exact.
  std::vector<std::int64_t> wanted;
  bool has_left_out_curves = false;

 private:
  struct Tag {
    std::string name;               // Empty if the curve is left out.
    model::Curve* curve = nullptr;  // In the current attempt.
    std::size_t thin_at = 0;
    std::size_t most = 0;
    bool is_in_attempt = false;  // Only a saved state has this, in place of `curve`.

    template <typename Archive>
    void serialize(Archive& archive) {
      archive(name, thin_at, most, is_in_attempt);
    }
  };
  struct HashOfName {
    using is_transparent = void;
    std::size_t operator()(std::string_view name) const { return std::hash<std::string_view>()(name); }
  };

  Tag* tag_for(std::string_view tag);
  void end_attempt();

  model::Breaks breaks_;
  model::Curves earlier_;
  model::Curves attempt_;  // The writes since a step last went back.
  std::unordered_map<std::string, Tag, HashOfName, std::equal_to<>> tags_;
  std::vector<Tag*> in_attempt_;
  std::size_t rating_count_ = 0;
};

}  // namespace ckptdb::experiment
