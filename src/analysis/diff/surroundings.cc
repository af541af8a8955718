#include "analysis/diff/surroundings.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analysis/common/root_storage.h"
#include "checkpoint/owned_files.h"
#include "model/frameworks.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using FilesByPath = std::map<std::string, storage::File>;

struct TensorItem {
  std::string format;
  bool has_strings = false;
  const checkpoint::SurveyedItem* stored = nullptr;
  FilesByPath files{};
};

// Everything at or under one side's location.
struct Inventory {
  std::map<std::string, TensorItem> items;  // By name. An item without tensors counts as side files.
  FilesByPath side_files;
  std::map<std::string, std::string> links;  // The targets of the symlinks that were not followed.
  std::set<std::string> nested;
  std::string metadata;  // What the items' headers say besides their tensors.
  std::vector<Error> unread;
};

std::map<std::string, TensorItem> tensor_items_of(const Contents& contents) {
  std::map<std::string, TensorItem> items;
  for (const LeafRow& leaf : contents.leaves) {
    if (leaf.is_tensor) items.try_emplace(leaf.item);
  }
  for (const ItemRow& row : contents.items) {
    if (const auto item = items.find(row.name); item != items.end()) item->second.format = row.format.value_or("");
  }
  for (const LeafRow& leaf : contents.leaves) {
    const auto found = items.find(leaf.item);
    if (found == items.end()) continue;
    TensorItem& item = found->second;
    item.has_strings |= leaf.value_type == "string";
  }
  return items;
}

// Bookkeeping files differ between two saves of the same state, and hold nothing that the user saved.
bool is_bookkeeping(std::string_view name, bool has_custom_metadata) {
  return model::is_known_for(model::kBookkeeping, name) || (name == model::kOrbaxCommitRecord && !has_custom_metadata);
}

void add_owned_files(const checkpoint::Survey& survey, const OpenedCheckpoint& opened, Inventory& inventory) {
  std::map<std::string, TensorItem*> items_by_location;
  for (db::Statement row = opened.select("SELECT item, name FROM items WHERE {}"); row.step();) {
    const auto item = inventory.items.find(std::string(row.text(1)));
    if (item != inventory.items.end()) items_by_location[row.path(0)] = &item->second;
  }
  const bool has_custom_metadata =
      opened.views->prepare("SELECT 1 FROM documents WHERE name GLOB '*custom_metadata' AND json != '{}'").step();
  for (const auto& [file, item] : checkpoint::owned_files(survey)) {
    const std::string& place = item != nullptr ? item->place.location() : file.location();
    if (!is_within(place, opened.location)) continue;
    if (const auto found = items_by_location.find(place); item != nullptr && found != items_by_location.end()) {
      found->second->stored = item;
      const bool is_part = !is_within(file.location(), place);
      found->second->files.emplace(is_part ? name_of(file.location()) : relative_to(file.location(), place), file);
    } else if (!is_bookkeeping(name_of(file.location()), has_custom_metadata)) {
      inventory.side_files.emplace(relative_to(file.location(), opened.location), file);
    }
  }
}

void add_unfollowed_links(const checkpoint::Survey& survey, const std::string& top, Inventory& inventory) {
  for (const auto& [directory, signs, is_plain] : survey.directories) {
    if (!is_within(directory->location(), top)) continue;
    for (const auto& [why, entry] : directory->skipped()) {
      if (!entry.is_link() || directory->subdirectory(entry.name) != nullptr) continue;
      const std::string& target = entry.detail->link_target;
      inventory.links.emplace(relative_to(child_of(directory->location(), entry.name), top),
                              is_within(target, top) ? relative_to(target, top) : std::string_view(target));
    }
  }
}

Inventory inventory_of(const Result<checkpoint::Survey>& survey, const ComparedSide& side) {
  if (!survey) return {.unread = {survey.error()}};
  const std::string& top = side.opened.location;
  Inventory inventory{.items = tensor_items_of(side.contents)};
  add_owned_files(*survey, side.opened, inventory);
  add_unfollowed_links(*survey, top, inventory);
  // The `format` key of safetensors names the library that saved the file, and is not the user's data.
  db::Statement metadata = side.opened.views->prepare(R"(
    SELECT group_concat(nullif(json_remove(json, '$.format'), '{}')) FROM documents WHERE name GLOB '*custom_metadata')");
  if (metadata.step() && top == side.opened.checkpoint) inventory.metadata = metadata.text(0);
  for (const checkpoint::Place& place : survey->nested) {
    if (is_within(place.location, top)) inventory.nested.emplace(relative_to(place.location, top));
  }
  for (const Error& error : survey->errors) {
    if (is_within(error.location, top)) inventory.unread.push_back(error);
  }
  return inventory;
}

template <typename Map>
std::set<std::string> keys_of(const Map& map) {
  std::set<std::string> keys;
  for (const auto& [key, value] : map) keys.insert(key);
  return keys;
}

std::vector<std::string> in_natural_order(const std::set<std::string>& paths) {
  std::vector<std::string> sorted(paths.begin(), paths.end());
  std::ranges::sort(sorted, [](const std::string& a, const std::string& b) { return natural_less(a, b); });
  return sorted;
}

class InventoryComparer {
 public:
  InventoryComparer(const Inventory& before, const Inventory& after) : before_(before), after_(after) {}

  Surroundings compare(SideFiles depth) && {
    result_ = {.nested_before = in_natural_order(before_.nested),
               .nested_after = in_natural_order(after_.nested),
               .unread = before_.unread};
    result_.unread.insert(result_.unread.end(), after_.unread.begin(), after_.unread.end());
    // After a failed listing, files would wrongly seem to be missing.
    if (depth == SideFiles::ignored || !result_.unread.empty()) return std::move(result_);
    if (depth == SideFiles::names && keys_of(before_.items) != keys_of(after_.items)) return std::move(result_);

    add_one_sided(PathChangeKind::checkpoint_removed, before_.nested, after_.nested);
    add_one_sided(PathChangeKind::checkpoint_added, after_.nested, before_.nested);
    add_one_sided(PathChangeKind::file_removed, side_paths(before_), side_paths(after_));
    add_one_sided(PathChangeKind::file_added, side_paths(after_), side_paths(before_));
    if (depth == SideFiles::bytes) {
      compare_side_files();
      compare_links(before_, after_);
      compare_links(after_, before_);
      if (result_.changes.empty()) compare_items();
    }
    return std::move(result_);
  }

 private:
  static std::set<std::string> side_paths(const Inventory& inventory) {
    std::set<std::string> paths = keys_of(inventory.side_files);
    paths.merge(keys_of(inventory.links));
    return paths;
  }

  void add_one_sided(PathChangeKind kind, const std::set<std::string>& paths, const std::set<std::string>& others) {
    for (const std::string& path : in_natural_order(paths)) {
      if (!others.contains(path)) result_.changes.push_back({kind, path});
    }
  }

  void compare_side_files() {
    for (const auto& [path, file] : before_.side_files) {
      const auto other = after_.side_files.find(path);
      if (other == after_.side_files.end()) continue;
      const Result<bool> is_same = have_same_bytes(file, other->second);
      if (!is_same) result_.unread.push_back(is_same.error());
      if (!is_same.value_or(true)) result_.changes.push_back({PathChangeKind::file_changed, path});
    }
  }

  void compare_links(const Inventory& one, const Inventory& other) {
    for (const auto& [path, target] : one.links) {
      const auto link = other.links.find(path);
      if (link != other.links.end() ? link->second == target : !other.side_files.contains(path)) continue;
      if (std::ranges::count(result_.unread, path, &Error::location) > 0) continue;
      result_.unread.push_back({Cause::skipped, "It is a symlink that was not followed. See --follow-symlinks", path});
    }
  }

  static bool has_unlisted_values(const TensorItem& item) {
    return item.stored != nullptr && item.stored->format->read(item.stored->place, {}).has_unlisted_values;
  }

  static bool are_identical(const TensorItem& a, const TensorItem& b) {
    return std::ranges::equal(a.files, b.files, [](const auto& x, const auto& y) {
      return x.first == y.first && have_same_bytes(x.second, y.second).value_or(false);
    });
  }

  // No reader gives the values of strings and Python numbers, so they are known to be equal only if the files are.
  void compare_items() {
    const bool are_alone = before_.items.size() == 1 && after_.items.size() == 1;
    std::set<std::string> unproved;
    for (const auto& [name, item] : before_.items) {
      const auto other = are_alone ? after_.items.begin() : after_.items.find(name);
      const bool is_paired = other != after_.items.end() && other->second.format == item.format;
      const bool holds_more = item.has_strings || (other != after_.items.end() && other->second.has_strings) ||
                              (is_paired && (has_unlisted_values(item) || has_unlisted_values(other->second) ||
                                             before_.metadata != after_.metadata));
      if (holds_more && !(is_paired && are_identical(item, other->second))) unproved.insert(name);
    }
    for (const auto& [name, item] : after_.items) {
      if (item.has_strings && !are_alone && !before_.items.contains(name)) unproved.insert(name);
    }
    result_.items_with_more = in_natural_order(unproved);
  }

  const Inventory& before_;
  const Inventory& after_;
  Surroundings result_;
};

}  // namespace

std::string_view to_string(PathChangeKind kind) {
  constexpr std::array kNames = {"checkpoint_removed", "checkpoint_added",   "file_removed",       "file_added",
                                 "file_changed",       "checkpoint_changed", "checkpoint_damaged", "not_compared"};
  return kNames[static_cast<std::size_t>(kind)];
}

Result<bool> have_same_bytes(const storage::File& a, const storage::File& b, std::atomic<std::int64_t>* progress) {
  constexpr std::int64_t kPieceBytes = 4 * limits::kMiB;
  if (a.size() != b.size()) return false;
  for (std::int64_t offset = 0; offset < a.size(); offset += kPieceBytes) {
    const std::int64_t length = std::min(kPieceBytes, a.size() - offset);
    const Buffer first = CKPTDB_TRY(a.read(offset, length));
    const Buffer second = CKPTDB_TRY(b.read(offset, length));
    if (first.view() != second.view()) return false;
    if (progress != nullptr) *progress += length;
  }
  return true;
}

Surroundings compare_surroundings(const ComparedSide& before, const ComparedSide& after, SideFiles depth) {
  if (before.opened.fallback_note || after.opened.fallback_note) return {};
  const RootStorage first_storage({before.opened.checkpoint, before.options});
  const RootStorage second_storage({after.opened.checkpoint, after.options});
  const Result<checkpoint::Survey> first = first_storage.survey(before.opened.checkpoint);
  const Result<checkpoint::Survey> second = second_storage.survey(after.opened.checkpoint);
  const Inventory first_inventory = inventory_of(first, before);
  const Inventory second_inventory = inventory_of(second, after);
  return InventoryComparer(first_inventory, second_inventory).compare(depth);
}

}  // namespace ckptdb::analysis
