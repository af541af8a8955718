#include "formats/orbax/bare_tree.h"

#include <algorithm>

#include "formats/orbax/array_store.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::orbax {
namespace {

// A data set may have any number of directories, so only this many are listed to tell it from a tree.
constexpr int kMostLooks = 64;

// Other tools keep zarr data in groups, or under a directory named `*.zarr`.
bool is_zarr_data(const storage::Directory& directory) {
  return directory.has(".zgroup") || directory.has("zarr.json") ||
         directory.name().ends_with(model::kDataStoreEnding) ||
         contains(directory.location(), std::string(model::kDataStoreEnding) + "/");
}

bool is_array_of_tree(storage::Directory& below) {
  return !is_side_directory(below.name()) && !below.name().ends_with(model::kDataStoreEnding) && below.open() &&
         is_array_directory(below) && !below.has("_METADATA");
}

// `params.Dense_0.kernel` or `opt~0~count`.
bool is_joined_weight_name(std::string_view name) {
  const std::size_t separator = name.find_first_of(".~");
  if (separator == std::string_view::npos || separator == 0) return false;
  const std::string_view first = name.substr(0, separator);
  return words::kWeightOfLayer.has(name.substr(name.find_last_of(".~") + 1)) || first == "target" ||
         normalise::as_wrapper(first) || words::kContainer.has(first);
}

bool has_array_named_like_weight(const storage::Directory& directory) {
  int looks_left = 8;
  for (const auto& below : directory.subdirectories()) {
    if (!is_joined_weight_name(below->name())) continue;
    if (is_array_of_tree(*below)) return true;
    if (--looks_left == 0) break;
  }
  return false;
}

// The directories between the top of a tree and its arrays hold no files, except hidden ones such as `.DS_Store`.
bool is_inner_node(storage::Directory& directory) {
  return !is_side_directory(directory.name()) && directory.open() && !is_zarr_data(directory) &&
         std::ranges::all_of(directory.files(), [](const auto& file) { return file.name.starts_with('.'); });
}

bool leads_to_array(const storage::Directory& directory, int& looks_left) {
  for (const auto& below : directory.subdirectories()) {
    if (--looks_left < 0) break;
    if (is_array_of_tree(*below)) return true;
    if (is_inner_node(*below) && !has_array_named_like_weight(*below) && leads_to_array(*below, looks_left))
      return true;
  }
  return false;
}

bool leads_to_array(const storage::Directory& directory) {
  int looks_left = kMostLooks;
  return !is_zarr_data(directory) && leads_to_array(directory, looks_left);
}

bool has_side_files(const storage::Directory& directory) {
  return directory.has("_sharding") || directory.has("_strings.json");
}

std::string_view name_of_array(const zarr::Array& array) {
  return array.prefix.substr(0, array.prefix.size() - static_cast<std::size_t>(array.prefix.ends_with('/')));
}

// Orbax's names may hold a slash or a tilde too, as Haiku's `mlp/~/linear.w` does, but then they also hold a dot.
char separator_in(const ArrayStore& store) {
  for (const char separator : {'/', '~'}) {
    const auto is_joined = [&](const zarr::Array& array) {
      return name_of_array(array).find(separator) != std::string_view::npos && !contains(array.prefix, ".");
    };
    if (std::ranges::any_of(store.inventory.arrays(), is_joined)) return separator;
  }
  return '.';
}

bool is_named_like_chunk(const storage::Entry& file) {
  return is_digit(file.name.front()) && file.name.find_first_not_of("0123456789.") == std::string::npos;
}

}  // namespace

bool is_evidently_bare_tree(storage::Directory& directory) {
  if (has_side_files(directory)) return leads_to_array(directory);
  if (directory.subdirectories().empty()) return false;
  const bool is_saved =
      directory.has(model::kOrbaxCommitRecord) && is_array_of_tree(*directory.subdirectories().front());
  return (is_saved || has_array_named_like_weight(directory)) && !is_zarr_data(directory);
}

bool could_be_bare_tree(storage::Directory& directory) {
  if (directory.has("_METADATA") || directory.has("checkpoint") || has_side_files(directory)) return false;
  return has_ocdbt(directory) || leads_to_array(directory);
}

bool has_dotted_names(const ArrayStore& store) { return separator_in(store) == '.'; }

model::RawTree raw_tree_from_arrays(const ArrayStore& store) {
  const char separator = separator_in(store);
  model::RawTree raw_tree;
  for (const zarr::Array& array : store.inventory.arrays()) {
    const std::string_view text = raw_tree.text.keep(valid_utf8(name_of_array(array)));
    std::vector<std::string_view> keys = split(text, separator);
    if (keys.size() > limits::kNestingDepth) keys = {text};
    raw_tree.leaves.push_back(
        {.keys = raw_tree.text.keep(keys), .storage_name = raw_tree.text.keep(array.prefix), .is_stored = true});
  }
  const std::vector<model::RawLeaf> all = raw_tree.leaves;
  raw_tree.sort();
  if (raw_tree.leaves.size() == all.size()) return raw_tree;

  // `a` beside `a.b`: the dots are not all separators, so take each name whole.
  raw_tree.leaves = all;
  for (model::RawLeaf& leaf : raw_tree.leaves) {
    leaf.keys = raw_tree.text.keep(std::vector{raw_tree.text.keep(joined(leaf.keys, {&separator, 1}))});
  }
  raw_tree.sort();
  return raw_tree;
}

const storage::Directory* chunks_without_metadata(const storage::Directory& item) {
  for (const auto& below : item.subdirectories()) {
    if (is_array_directory(*below) || below->has("_METADATA") || is_side_directory(below->name())) continue;
    const bool holds_chunks = !below->files().empty() && std::ranges::all_of(below->files(), is_named_like_chunk);
    if (holds_chunks && below->skipped().empty()) return below.get();
    if (const storage::Directory* found = chunks_without_metadata(*below)) return found;
  }
  return nullptr;
}

}  // namespace ckptdb::orbax
