#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/common/scope.h"

namespace ckptdb::analysis {

struct SpaceKey {
  enum class Kind : std::uint8_t { run, owner, status, role, dtype, dir, experiment, format, label };
  Kind kind;
  std::string name;        // `run`, or the label's name.
  std::int64_t depth = 1;  // For `dir`: how many levels below the scope, or below each root if there is no scope.

  // Throws Fatal unless `text` is a kind, or `label:NAME`.
  static SpaceKey parse(const std::string& text);

  // Whether the key groups tensors, rather than whole checkpoints.
  [[nodiscard]] bool is_of_tensors() const { return kind == Kind::role || kind == Kind::dtype; }

  [[nodiscard]] bool is_location() const { return kind == Kind::run || kind == Kind::dir || kind == Kind::experiment; }
};

struct SpaceShare {
  std::optional<std::string> value;  // The key's value. Null for bytes that have none.
  std::string_view note;             // Describes the bytes if `value` is null.
  Amount checkpoint_count = 0;
  std::int64_t file_bytes = 0;
  std::int64_t other_bytes = 0;  // The part of `file_bytes` that is in no checkpoint.
  Amount freed_bytes = 0;        // What deleting all of it would free. Null for a part of a checkpoint.
  bool is_lower_bound = false;   // Some of it could not be listed.

  void add(const SpaceShare& more);
};

struct Space {
  std::vector<SpaceShare> shares;  // Largest first. Every byte is in exactly one share.
  SpaceShare total;
  std::int64_t disk_bytes = 0;  // A file with several names counts once.
};

// Throws Fatal for a label that no root has.
Space measure_space(db::Connection& index, const Scope& scope, const SpaceKey& key);

}  // namespace ckptdb::analysis
