#pragma once

#include <map>
#include <optional>
#include <string>

#include "analysis/common/opened_checkpoint.h"
#include "analysis/common/scope.h"

namespace ckptdb::analysis {

enum class Resemblance : std::uint8_t {
  names,         // The same parameter names, and no shape that is known to differ.
  architecture,  // The same parameter names and shapes.
};

struct ModelMatches {
  std::map<std::int64_t, Resemblance> by_checkpoint;
  bool has_shapes = true;  // Whether all the shapes of the model that was sought are known.
  std::optional<std::string> fallback_note;
};

// The checkpoints whose parameters are those at `location`. If that is an item, one item of a checkpoint is enough.
// It is read under each root's --role rules in turn, so that both sides mean the same by a parameter.
ModelMatches find_same_model(db::Connection& index, const Scope& scope, const CheckpointOpener& reader,
                             const std::string& location);

}  // namespace ckptdb::analysis
