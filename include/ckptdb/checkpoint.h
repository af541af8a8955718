#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ckptdb/common.h"

// Reading one checkpoint, with no index. Each field means what the column of its name does in docs/views.md, and is
// empty where that is NULL. Later releases may add fields at the end, and values to roles, statuses and codes.
namespace ckptdb {

struct Tensor {
  std::string path;
  std::string role;
  std::optional<std::string> name;
  std::optional<std::string> slot;
  std::optional<std::string> dtype;
  std::optional<std::vector<std::int64_t>> shape;
  std::optional<std::int64_t> min_elements;
  std::optional<std::int64_t> logical_bytes;
  std::optional<std::int64_t> stored_bytes;
};

// One saved PyTree.
struct Item {
  std::string location;
  std::string name;
  std::string status;
  std::vector<Tensor> tensors;  // In the natural order of their keys.
};

struct Problem {
  std::string location;
  std::string severity;
  std::string code;
  std::string message;
};

struct Checkpoint {
  std::string location;
  std::optional<std::int64_t> step;
  std::string status;
  std::optional<std::int64_t> saved_at;
  std::int64_t file_bytes = 0;
  std::optional<std::int64_t> param_count;
  std::optional<std::string> architecture;
  std::vector<Item> items;
  std::map<std::string, double> metrics;  // May be NaN or infinite.
  std::vector<Problem> problems;
};

// Reads the checkpoint at or around a path or bucket URL: its metadata, never its tensors' values. Symlinks inside it
// are followed. Throws Failure if there is no checkpoint there. Safe to call from many threads.
CKPTDB_PUBLIC Checkpoint read_checkpoint(const std::string& location);

}  // namespace ckptdb
