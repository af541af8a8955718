#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "decode/logs/log.h"

namespace ckptdb::logs {

// Finds the scalars in the protobuf `Event` messages of one file.
class EventParser {
 public:
  explicit EventParser(Sink& sink) : sink_(sink) {}

  // Gives the event's scalars to the sink. Returns false, and gives none, if it is not valid protobuf.
  bool parse(std::string_view event);

  // Whether the event between these offsets has a scalar. Only the heads of its large values are read.
  Result<bool> has_scalar(Window& window, std::int64_t begin, std::int64_t end);

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(other_plugins_tags_);
  }

 private:
  bool parse_summary(std::string_view summary);
  bool parse_value(std::string_view value);
  Result<> parse_small_values(Window& window, std::int64_t begin, std::int64_t end);

  Sink& sink_;
  std::vector<std::pair<std::string_view, double>> scalars_;  // Of the current event.
  std::set<std::string, std::less<>> other_plugins_tags_;     // A writer need name a tag's plugin only once.
};

}  // namespace ckptdb::logs
