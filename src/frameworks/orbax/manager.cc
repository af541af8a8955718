#include "frameworks/orbax/manager.h"

#include <algorithm>
#include <string>

#include "frameworks/job_logs.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

// The directories of a sweep number its jobs.
bool is_name_for_jobs(std::string_view name) {
  return is_one_of(lowercase(name), {"multirun", "sweep", "sweeps", "jobs", "slurm", "runs", "seeds", "folds", "trials",
                                     "experiments", "ensemble", "versions"});
}

}  // namespace

// Any save has a commit record, but a manager's steps are composites, and never have the v1 marker.
bool is_managers_step(const storage::Directory& directory, json::Value handlers) {
  // The record lists the items only late in the save. Until then, their temporary names show a composite.
  const auto is_unfinished_item = [](const auto& below) { return contains(below->name(), kOrbaxTemporarySuffix); };
  const bool is_composite =
      handlers.type() == json::Type::object || std::ranges::any_of(directory.subdirectories(), is_unfinished_item);
  if (!is_composite || directory.has("orbax.checkpoint")) return false;
  for (const json::Member& item : handlers.members()) {
    const bool is_v1 = contains(item.value.string().value_or(""), "orbax.checkpoint.experimental.v1.");
    if (is_v1 || item.name == "default") return true;
  }
  // People also save composites themselves, under names such as `resnet_18`.
  const std::string_view name = directory.name();
  return all_digits(name.substr(0, name.find('.'))) && !holds_job_logs(directory) &&
         !is_name_for_jobs(name_of(parent_of(directory.location())));
}

bool has_managers_item(const storage::Directory& directory) {
  const storage::Directory* metrics = directory.subdirectory("metrics");
  if (metrics != nullptr && metrics->file("metrics") != nullptr) return true;
  return std::ranges::any_of(directory.subdirectories(), [](const auto& below) {
    return below->name().substr(0, below->name().find(kOrbaxTemporarySuffix)) == "default" &&
           !below->has("_CHECKPOINT_METADATA");
  });
}

bool has_time_of_deletion(std::string_view name) {
  constexpr std::string_view kPattern = "-00000000-000000-000000";
  const auto fits = [](char pattern, char c) { return pattern == '0' ? is_digit(c) : c == pattern; };
  return name.size() > kPattern.size() &&
         std::ranges::equal(kPattern, name.substr(name.size() - kPattern.size()), fits);
}

bool is_in_trash(std::string_view location) {
  std::string run = lowercase(name_of(parent_of(location)));
  std::erase_if(run, [](char c) { return c == '_' || c == '-' || c == '.'; });
  return has_time_of_deletion(name_of(location)) || run.ends_with("trash") || run.starts_with("todelete") ||
         run.ends_with("todelete") || run.starts_with("ttl=") ||
         is_one_of(run, {"deleted", "tobedeleted", "delete", "deletedsteps", "deletedcheckpoints", "garbage",
                         "trashbin", "recyclebin"});
}

}  // namespace ckptdb::frameworks
