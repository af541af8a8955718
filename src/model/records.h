#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/checkpoint.h"

namespace ckptdb::model {

// A directory that holds checkpoints.
struct Run {
  std::string location;
  std::optional<std::string> owner;
  std::vector<Document> documents;
  std::vector<Problem> problems;
  std::optional<Fingerprint> fingerprint;
};

// What a directory holds directly, outside any checkpoint.
struct Folder {
  std::string location;
  std::optional<std::string> owner;
  FileTotals files;
  std::vector<Link> links;
  bool is_mount_point = false;
  Fingerprint fingerprint = 0;

  [[nodiscard]] bool needs_row() const { return files.count > 0 || !links.empty() || is_mount_point; }
};

// Whether a file whose name could be a checkpoint's turned out to be one. Remembered, so as not to open it again.
struct SniffResult {
  std::string location;
  bool is_item = false;
  Fingerprint fingerprint = 0;
};

// What the crawler hands to the writer.
using Record = std::variant<Checkpoint, Run, Folder, SniffResult>;

}  // namespace ckptdb::model
