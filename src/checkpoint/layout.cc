#include "checkpoint/layout.h"

#include <algorithm>
#include <map>

#include "checkpoint/names.h"
#include "util/location.h"

namespace ckptdb::checkpoint {
namespace {

// Bounds the files opened in a directory of numbered data that has nothing to do with us.
class SniffBudget {
 public:
  [[nodiscard]] bool lasts_for(std::string_view name) const {
    const auto found = misses_.find(stem(name));
    return found != misses_.end() ? found->second < kMissesPerStem : misses_.size() < kMostStems;
  }

  void note(std::string_view name, bool was_item) {
    std::int64_t& misses = misses_[stem(name)];
    misses = was_item ? INT64_MIN : misses + 1;
  }

 private:
  static constexpr std::int64_t kMissesPerStem = 3;
  static constexpr std::size_t kMostStems = 64;

  static std::string stem(std::string_view name) {
    std::string letters(name);
    std::erase_if(letters, [](char c) { return c >= '0' && c <= '9'; });
    return letters;
  }

  std::map<std::string, std::int64_t> misses_;
};

bool has_step(std::string_view name) { return parse_step(name).step.has_value(); }

}  // namespace

bool is_marked(const storage::Directory& directory) {
  return directory.has(kMarkerName) || directory.has(kV1MarkerName) || is_temporary(directory.name());
}

bool may_be_grouped(const storage::Directory& item) {
  return !has_step(item.name()) && (!item.has(kMarkerName) || is_usual_item_name(item.name()));
}

Result<bool> Layout::starts_checkpoint(storage::Directory& directory) const {
  if (is_marked(directory)) {
    const bool may_be_managers = without_temporary_suffix(directory.name()) == "metadata";
    if (!may_be_managers || !directory.subdirectories().empty()) return true;
  }
  if (CKPTDB_TRY(item_format(directory)) != nullptr) return true;
  return groups_items(directory);
}

Result<formats::Format*> Layout::item_format(storage::Directory& directory, bool is_below_item) const {
  for (const auto& format : formats_.all()) {
    if (CKPTDB_TRY(format->is_item(directory, is_below_item, sniffer_))) return format.get();
  }
  return nullptr;
}

bool Layout::may_be_item_file(std::string_view location) const {
  return std::any_of(formats_.all().begin(), formats_.all().end(), [&](const auto& format) {
    return format->likelihood(name_of(location)) != formats::Likelihood::none;
  });
}

ItemFiles Layout::item_files(const storage::Directory& directory) const {
  ItemFiles files;
  SniffBudget budget;
  for (const storage::Entry& file : directory.files()) {
    if (file.is_link() && is_within(file.detail->link_target, directory.context().root) &&
        may_be_item_file(file.detail->link_target)) {
      continue;
    }
    for (const auto& format : formats_.all()) {
      const formats::Likelihood likelihood = format->likelihood(file.name);
      if (likelihood == formats::Likelihood::none) continue;
      if (likelihood == formats::Likelihood::possible && (file.size == 0 || !budget.lasts_for(file.name))) continue;
      const Result<bool> is_item = sniffer_.sniff(
          directory.handle(file), [&](std::string_view head) { return format->is_item_file(file.name, head); });
      // What stopped us here will stop the reader too, and then the checkpoint is there to carry the problem.
      const bool counts = is_item ? *is_item : likelihood == formats::Likelihood::likely;
      if (!is_item && !counts) files.errors.push_back(is_item.error());
      budget.note(file.name, counts);
      if (!counts) continue;
      files.found.push_back({file.name, format.get()});
      break;
    }
  }
  return files;
}

Result<formats::Format*> Layout::named_file_format(const storage::File& file) const {
  formats::Sniffer without_memory;
  for (const auto& format : formats_.all()) {
    const auto judge = [&](std::string_view head) { return format->is_item_file(name_of(file.location()), head); };
    if (CKPTDB_TRY(without_memory.sniff(file, judge))) return format.get();
  }
  return nullptr;
}

Result<bool> Layout::groups_items(storage::Directory& directory) const {
  if (!has_step(directory.name())) return false;
  const ItemFiles files = item_files(directory);
  bool has_item =
      std::any_of(files.found.begin(), files.found.end(), [](const auto& file) { return !has_step(file.name); });

  // `imagenet_2012` has a step too, and need not be listed one directory at a time to prove that it is no checkpoint.
  int looks_left = 32;
  for (const auto& below : directory.subdirectories()) {
    if (has_item) break;
    if (has_step(below->name()) || (--looks_left < 0 && !is_usual_item_name(below->name()))) continue;
    has_item = below->open() && may_be_grouped(*below) && item_format(*below).value_or(nullptr) != nullptr;
  }
  return has_item && !CKPTDB_TRY(holds_checkpoint_with_step(directory, files));
}

Result<bool> Layout::holds_checkpoint_with_step(storage::Directory& directory, const ItemFiles& files) const {
  if (std::any_of(files.found.begin(), files.found.end(), [](const auto& file) { return has_step(file.name); })) {
    return true;
  }
  Result<bool> unless_found = false;
  for (const auto& below : directory.subdirectories()) {
    if (!has_step(below->name())) continue;
    const Result<bool> is_checkpoint = below->open() ? starts_checkpoint(*below) : fail(below->open().error());
    if (is_checkpoint.value_or(false)) return true;
    if (!is_checkpoint && model::is_storage_fault(is_checkpoint.error().cause)) unless_found = is_checkpoint;
  }
  return unless_found;
}

}  // namespace ckptdb::checkpoint
