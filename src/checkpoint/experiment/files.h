#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/facts.h"
#include "model/experiment.h"

// Finds the configs and logs of one folder by their names. It opens no file.
namespace ckptdb::experiment {

// Raise it when the same configs or logs would give other rows.
constexpr std::string_view kReadersVersion = "3";

enum class FileKind : std::uint8_t {
  json,
  yaml,
  toml,
  gin,
  flat_config,
  trainer_state,
  json_lines,
  csv,
  events,
  wandb,
  mlflow_database,
  mlflow_wal,
  mlflow_meta,
  mlflow_metric,
  mlflow_parameter,
};

// None unless a file of this name may be a config. JSON has many other uses, so a JSON file needs a config's name.
std::optional<FileKind> config_kind(std::string_view name);

// True for `train.log` and `log.txt`, which are JSON lines only now and then.
bool may_be_printed_output(std::string_view name);

// Whether a folder is read even if no run lies near it. Call it before the subdirectories are taken out.
bool holds_records(const storage::Directory& folder);

// Whether the folder has a file that is named as a log.
bool has_named_log(const storage::Directory& folder);

// Whether a directory lies where logs are kept.
bool may_hold_logs(std::string_view location);

struct FoundFile {
  std::string name;  // Its path from the folder.
  FileKind kind;
  storage::File file;
};

// A folder's configs, or its logs.
struct FileSet {
  std::vector<FoundFile> files;
  std::vector<Error> errors;  // Why more files may exist: a failed listing, or a limit.

  [[nodiscard]] bool empty() const { return files.empty() && errors.empty(); }
  [[nodiscard]] model::Fingerprint fingerprint(const model::RootOptions& options) const;
};

// The files refer to the folder's listing, and to those of its subdirectories. In a source tree, only files that are
// named as configs are taken for them.
FileSet find_files(const storage::Directory& folder, model::Subject subject, bool is_source_tree);

// Finds the steps at which the saves near a log may lie, so that thinning keeps their points. The steps come from names
// alone, so every shard and every partial scan finds the same. Threads may share it.
class NearbySteps {
 public:
  NearbySteps(const storage::RootContext& context, const checkpoint::Layout& layout)
      : context_(context), layout_(layout) {}

  // Sorted.
  std::vector<std::int64_t> of(const std::string& folder);

 private:
  struct Listed {
    std::vector<std::int64_t> steps;
    std::vector<std::string> for_saves;               // Its subdirectories that are named as `checkpoints` is.
    std::multimap<std::string, std::string> by_name;  // If it is named so itself, its subdirectories by telling name.
  };
  std::shared_ptr<const Listed> list(const std::string& directory);

  const storage::RootContext& context_;
  const checkpoint::Layout& layout_;
  std::mutex mutex_;  // Guards recent_.
  std::map<std::string, std::shared_ptr<const Listed>> recent_;
};

}  // namespace ckptdb::experiment
