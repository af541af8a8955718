#include "checkpoint/owned_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "checkpoint/names.h"
#include "formats/shard_set.h"
#include "model/frameworks.h"
#include "model/health/resume_order.h"
#include "model/words.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::checkpoint {
namespace {

class OwnedFileFinder {
 public:
  explicit OwnedFileFinder(const Survey& survey) {
    for (const SurveyedItem& item : survey.items) {
      if (!item.place.file) {
        directory_items_[item.place.directory] = &item;
        continue;
      }
      claim(*item.place.file, item);
      for (const storage::File& part : item.place.parts) claim(part, item);
    }
    if (survey.place.directory) visit(*survey.place.directory, nullptr, false);
  }

  std::vector<OwnedFile> take() && { return std::move(files_); }

 private:
  void claim(const storage::File& file, const SurveyedItem& item) {
    claimed_.insert(file.location());
    files_.push_back({file, &item});
  }

  void visit(const storage::Directory& directory, const SurveyedItem* around, bool is_data) {
    if (const auto item = directory_items_.find(&directory); item != directory_items_.end()) around = item->second;
    is_data = is_data || (around != nullptr && formats::is_item_data(*around->format, directory));
    for (const storage::Entry& entry : directory.files()) {
      storage::File file = directory.handle(entry);
      if (claimed_.contains(file.location())) continue;
      const bool is_in_item = is_data || (around != nullptr && around->format->is_own_file(entry.name));
      files_.push_back({std::move(file), is_in_item ? around : nullptr});
    }
    for (const auto& below : directory.subdirectories()) visit(*below, around, is_data);
  }

  std::map<const storage::Directory*, const SurveyedItem*> directory_items_;
  std::set<std::string_view> claimed_;
  std::vector<OwnedFile> files_;
};

constexpr std::size_t kMostNamedInDirectory = 32;
constexpr std::size_t kMostNamedInCheckpoint = 256;

void fold_if_over(std::size_t most, std::string_view prefix, std::vector<std::string>& paths) {
  if (paths.size() <= most) return;
  Hasher hasher;
  for (const std::string& path : paths) hasher.add(path);
  paths = {fmt::format("{}* ({} files, {})", prefix, paths.size(), short_hex(hasher.finish()))};
}

class ExtraFileFinder {
 public:
  explicit ExtraFileFinder(const Survey& survey) : survey_(survey) {
    for (const SurveyedItem& item : survey.items) {
      if (item.place.file) item_files_.insert(item.place.file->location());
      for (const storage::File& part : item.place.parts) item_files_.insert(part.location());
    }
  }

  std::string find() && {
    const storage::Directory* passed_over = nullptr;
    for (const auto& [directory, signs, is_plain] : survey_.directories) {
      if (passed_over != nullptr && is_within(directory->location(), passed_over->location())) continue;
      const formats::Format* format = format_around(*directory);
      if (holds_only_the_save(*directory, format)) {
        passed_over = directory;
      } else {
        add_files_in(*directory, format);
      }
    }
    fold_if_over(kMostNamedInCheckpoint, "", paths_);
    return joined(paths_, "\n");
  }

 private:
  // The format of the innermost item at or above the directory.
  [[nodiscard]] const formats::Format* format_around(const storage::Directory& directory) const {
    const auto found = std::find_if(survey_.items.rbegin(), survey_.items.rend(), [&](const SurveyedItem& item) {
      return item.place.directory != nullptr && is_within(directory.location(), item.place.location());
    });
    return found != survey_.items.rend() ? found->format : nullptr;
  }

  [[nodiscard]] bool holds_only_the_save(const storage::Directory& directory, const formats::Format* format) const {
    const auto is_this_item = [&](const SurveyedItem& item) { return item.place.directory == &directory; };
    if (&directory == survey_.place.directory.get() || directory.name().ends_with(model::kDataStoreEnding))
      return false;
    if (format == nullptr) return is_temporary(directory.name());
    return std::none_of(survey_.items.begin(), survey_.items.end(), is_this_item) &&
           formats::is_item_data(*format, directory);
  }

  static bool is_record_of_save(std::string_view name, const storage::Directory& directory,
                                const formats::Format* format) {
    return (format != nullptr && format->is_own_file(name)) ||
           model::is_known_for(model::kTelling | model::kBookkeeping, name) ||
           (name == "metrics" && directory.name() == "metrics");
  }

  void add_files_in(const storage::Directory& directory, const formats::Format* format) {
    std::vector<std::string> paths;
    std::string prefix;
    for (const storage::Entry& file : directory.files()) {
      // Deleting a symlink loses no content.
      if (file.is_link() || is_record_of_save(file.name, directory, format)) continue;
      const std::string location = child_of(directory.location(), file.name);
      if (item_files_.contains(location)) continue;
      paths.push_back(escape_bytes(relative_to(location, survey_.place.location)));
      prefix = paths.back().substr(0, paths.back().rfind('/') + 1);
    }
    fold_if_over(kMostNamedInDirectory, prefix, paths);
    paths_.insert(paths_.end(), paths.begin(), paths.end());
  }

  const Survey& survey_;
  std::set<std::string_view> item_files_;
  std::vector<std::string> paths_;
};

// A save may have fewer ranks than the one before, so where those are counted elsewhere their files are one part.
std::string part_name(std::string_view path) {
  std::string name(path);
  if (model::is_known_for(model::kOneOfRanks, name_of(path))) std::erase_if(name, is_digit);
  return name;
}

// An evaluation may add its results at any time.
bool may_be_needed(const storage::Entry& file) {
  const std::vector<std::string> words = words_of(file.name);
  if (words::kValidation.has_any(words) || words::kData.has_any(words) || words::kLog.has_any(words)) return false;
  return words::kDone.has_any(words) || (file.size > 0 && words::kStateFile.has(file.name));
}

// An export that repeats the weights is no part of the save.
bool is_copy(const model::Item& item) {
  const auto count_of = [&](model::Role role) { return item.tree->totals[model::index_of(role)].tensor_count; };
  return item.tree && count_of(model::Role::copy) > 0 &&
         count_of(model::Role::param) + count_of(model::Role::optimizer) == 0;
}

}  // namespace

std::string parts_of(const Survey& survey, const model::Checkpoint& record) {
  struct Part {
    std::int64_t written_at;
    std::int64_t bytes;
    std::string name;
  };
  std::vector<Part> parts;
  std::set<std::string_view> items;
  std::int64_t reached = INT64_MAX;
  for (const model::Item& item : record.items) {
    items.insert(item.location);
    if (item.location == record.location || is_copy(item)) continue;
    parts.push_back({item.data_files.modified_ns.value_or(0) / kNanosecondsPerSecond,
                     item.sizes().logical_bytes.value_or(record.files.bytes), part_name(item.name)});
    reached = std::min(reached, parts.back().written_at);
  }
  for (const auto& [directory, signs, is_plain] : survey.directories) {
    if (!is_plain && directory != survey.place.directory.get()) continue;
    for (const storage::Entry& file : directory->files()) {
      const std::string location = may_be_needed(file) ? child_of(directory->location(), file.name) : "";
      if (location.empty() || items.contains(location) || formats::is_in_shard_set(file.name, ".bin")) continue;
      parts.push_back({file.modified_ns / kNanosecondsPerSecond, file.size,
                       part_name(escape_bytes(relative_to(location, record.location)))});
    }
  }
  // What was written after a long pause, such as an export or an uploader's marker, was added by another program.
  std::ranges::sort(parts, {}, &Part::written_at);
  std::set<std::string> names;
  for (Part& part : parts) {
    if (model::is_long_pause(part.written_at - reached, part.bytes)) break;
    reached = std::max(reached, part.written_at);
    names.insert(std::move(part.name));
  }
  return joined(names, "\n");
}

std::vector<OwnedFile> owned_files(const Survey& survey) { return OwnedFileFinder(survey).take(); }

std::string extra_files_of(const Survey& survey) { return ExtraFileFinder(survey).find(); }

}  // namespace ckptdb::checkpoint
