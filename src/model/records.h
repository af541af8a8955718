#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/checkpoint.h"
#include "model/experiment.h"

namespace ckptdb::model {

// A directory that holds checkpoints.
struct Run {
  std::string location;
  std::optional<std::string> owner;
  std::vector<Document> documents;
  std::vector<Problem> problems;
  std::optional<Fingerprint> fingerprint;
  std::vector<Mention> mentions{};
};

// What a directory holds directly, outside any checkpoint.
struct Folder {
  std::string location;
  std::optional<std::string> owner;
  FileTotals files;
  std::vector<Link> links;
  bool is_mount_point = false;
  Fingerprint fingerprint = 0;
  std::vector<Mention> mentions{};
  bool is_archive = false;
  std::vector<Problem> problems{};  // Only an archive has any.

  [[nodiscard]] bool needs_row() const { return files.count > 0 || !links.empty() || is_mount_point; }
};

// The file system that holds a root.
struct DiskSpace {
  std::int64_t capacity_bytes;
  std::int64_t free_bytes;  // Without the blocks that are reserved for root.
};

// Whether a file turned out to be an item of one format. The index keeps it, so that the file is not opened again.
struct SniffResult {
  std::string location;  // The file's, followed by `/` and the format's id.
  bool is_item = false;
  Fingerprint fingerprint = 0;
};

// What the crawler hands to the writer.
using Record = std::variant<Checkpoint, Run, Folder, SniffResult, Reading>;

}  // namespace ckptdb::model
