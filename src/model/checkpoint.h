#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/evidence.h"
#include "model/frameworks.h"
#include "model/imports.h"
#include "model/problem.h"
#include "model/recorded.h"
#include "model/tree.h"

// Locations in these records are raw bytes; all other text is UTF-8.
namespace ckptdb::model {

struct Sizes {
  Amount tensor_count = 0;
  Amount param_count = 0;
  std::int64_t min_param_count = 0;
  Amount logical_bytes = 0;
  Amount stored_bytes = 0;
};

// Identifies the files that hold an item's data, even after they are moved.
struct DataFiles {
  Amount stamp;        // A hash of their sizes and modification times. `cp -p` preserves it.
  Amount id;           // Also hashes their inodes, so only a rename or a hard link preserves it. None in a bucket.
  Amount modified_ns;  // Of the newest file.
};

struct Item {
  std::string location;
  std::string name;  // The item's path in the checkpoint, or its own name if the item is the whole checkpoint.
  Status status = Status::complete;
  Text format;                       // It points to a string literal.
  std::shared_ptr<const Tree> tree;  // Null if not even the leaves' names could be read.
  std::vector<Amount> stored_bytes;  // One for each leaf, or empty if none is known.
  std::string stored_rows{};         // db::make_ready_to_store() moves `stored_bytes` here, as text.
  PerRole<Amount> stored_by_role{};  // Set by sum_stored_bytes().
  Amount stamp;                      // A hash of its files' names, sizes and modification times.
  DataFiles data_files;
  std::int64_t file_bytes = 0;  // The length of all its files.
  Imports imports{};

  // Visits every leaf, so call it only once, when the roles are final.
  void sum_stored_bytes();

  [[nodiscard]] Sizes sizes() const;
};

struct Metric {
  std::string name;
  double value;  // May be NaN or infinite.
};

struct Document {
  std::string name;
  std::string json;
  std::string location{};  // The file that it came from. The index does not store this.
};

// A symlink, and the location that it resolves to.
struct Link {
  std::string location;
  std::string target;
};

struct FileTotals {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t disk_bytes = 0;
  // A line for each hard link or symlink: `id:length:names disk_bytes directory`. A symlink has 0 for `names`, and only
  // a symlink has its target's directory.
  std::string linked{};
};

// A hash of a listing, which changes when anything in the listing does.
using Fingerprint = std::int64_t;

struct Checkpoint {
  std::string location;
  Amount step;
  Inferred<bool> step_is_certain;  // Whether `step` is known to be a training step, unlike the 18 in `resnet_18`.
  bool step_is_doubted = false;    // Its own files or its place speak against that, so its siblings cannot confirm it.
  std::optional<StepUnit> step_unit;
  Amount epoch_in_name;  // Set where the name has both an epoch and a step.
  Counters counters;
  std::string why_global_step;  // This and the next are sentences for `explain`, or empty.
  std::string why_epoch;
  bool has_optimizer = false;
  bool is_committed = false;  // It has a file that its framework writes only once the save is whole.
  std::string parts;          // See checkpoint/owned_files.h.
  std::string series;
  Inferred<std::string_view, Standing> framework;  // It points to a string literal.
  Health health;
  std::optional<std::string> owner;
  std::optional<std::string> storage_class;
  std::optional<std::string> archive;  // The outermost tar or zip that it lies in.
  Amount saved_at;
  std::optional<double> save_seconds;
  FileTotals files;
  std::string extra_files;      // See checkpoint/owned_files.h.
  bool is_read_only = false;    // At least one of its files or directories is read-only.
  bool has_whole_item = false;  // An item may be restorable, even if the save never finished.
  std::vector<Item> items;
  std::vector<Metric> metrics;
  std::vector<Document> documents;
  std::vector<Mention> mentions;
  std::vector<Link> links;
  std::optional<Fingerprint> fingerprint;  // None makes the next scan read the checkpoint again.

  [[nodiscard]] Sizes sizes() const;  // Unknown if the checkpoint has no items.
  [[nodiscard]] std::optional<std::string> architecture() const;
  [[nodiscard]] std::size_t memory_bytes() const;
};

}  // namespace ckptdb::model
