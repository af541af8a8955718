#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "analysis/inspect/contents.h"

// Compares what two paths hold besides tensors, so that `diff` never calls a partial copy identical.
namespace ckptdb::analysis {

struct ComparedSide {
  OpenedCheckpoint opened;
  model::RootOptions options;
  Contents contents;
};

enum class PathChangeKind : std::uint8_t {
  checkpoint_removed,
  checkpoint_added,
  file_removed,
  file_added,
  file_changed,
  checkpoint_changed,
  checkpoint_damaged,
  not_compared,
};

std::string_view to_string(PathChangeKind kind);

// All paths here are relative to the compared location.
struct PathChange {
  PathChangeKind kind;
  std::string path;
  std::string detail{};
  bool is_difference = true;              // False if the two sides may well be equal.
  std::optional<model::Status> before{};  // A checkpoint's statuses.
  std::optional<model::Status> after{};
};

struct Surroundings {
  std::vector<PathChange> changes;
  std::vector<std::string> nested_before;  // Checkpoints below the location. None of them is compared.
  std::vector<std::string> nested_after;
  std::vector<std::string> items_with_more;  // Items with strings or Python values that may differ.
  std::vector<Error> unread;
};

enum class SideFiles : std::uint8_t {
  ignored,
  names,  // Compares names, if both sides have the same items.
  bytes,  // Compares content too, including the files of items that hold more than tensors.
};

// Adds what it has compared so far to `progress`, unless that is null.
Result<bool> have_same_bytes(const storage::File& a, const storage::File& b,
                             std::atomic<std::int64_t>* progress = nullptr);

// Compares nothing if either side came from the index, which does not have the files.
Surroundings compare_surroundings(const ComparedSide& before, const ComparedSide& after, SideFiles depth);

}  // namespace ckptdb::analysis
