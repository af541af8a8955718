#pragma once

#include <vector>

#include "checkpoint/survey.h"
#include "decode/json/json.h"
#include "model/records.h"

// The user's own JSON: metrics, configs and custom metadata. None of it can cost a checkpoint its tensors.
namespace ckptdb::checkpoint {

// Collects documents, redacted and within the limits, unless the view's options say to keep none.
class Documents {
 public:
  Documents(const storage::RootContext& context, model::Health& health)
      : wanted_(!context.options.no_documents), health_(health) {}

  void add(std::string name, std::string json, const std::string& location);
  void add_file(std::string_view name, const Result<storage::File>& file);

  // The `custom_metadata` of one of Orbax's metadata files, if it has any.
  void add_custom_metadata(std::string name, json::Value metadata, const std::string& location);

  // The `*.json` files directly in a directory.
  void add_json_files(const storage::Directory& directory);

  std::vector<model::Document> take() { return std::move(documents_); }

 private:
  bool wanted_;
  model::Health& health_;
  std::vector<model::Document> documents_;
  std::size_t bytes_ = 0;
};

// Numbers at any depth, with nested names joined by `/`.
void add_metrics(json::Value metrics, const std::string& location, model::Checkpoint& checkpoint);

// A run's own documents: its JSON files, and what a CheckpointManager keeps in `metadata/`.
class RunFiles {
 public:
  // `run` is open, and is only read. `metadata/` gets a listing of its own, since another thread may be crawling it.
  RunFiles(const storage::Directory& run, bool has_metadata_directory);

  [[nodiscard]] model::Fingerprint fingerprint() const;
  model::Run read();

 private:
  const storage::Directory& run_;
  std::optional<storage::Directory> metadata_;
  bool metadata_is_unlisted_ = false;
};

}  // namespace ckptdb::checkpoint
