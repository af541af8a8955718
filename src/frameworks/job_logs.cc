#include "frameworks/job_logs.h"

#include <algorithm>

#include "util/text.h"

namespace ckptdb::frameworks {

bool holds_job_logs(const storage::Directory& directory) {
  const auto is_log = [](const storage::Entry& file) {
    const std::string& name = file.name;
    return name.ends_with(".log") || name.ends_with(".out") || name == "log.txt" || contains(name, "tfevents");
  };
  const auto is_for_logs = [](const auto& below) {
    return is_one_of(below->name(), {".hydra", "wandb", "logs", "tensorboard"});
  };
  return std::ranges::any_of(directory.files(), is_log) || std::ranges::any_of(directory.subdirectories(), is_for_logs);
}

}  // namespace ckptdb::frameworks
