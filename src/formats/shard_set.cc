#include "formats/shard_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "formats/file_names.h"
#include "formats/json_file.h"
#include "formats/shard_names.h"
#include "model/frameworks.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::formats {
namespace {

struct ShardIndex {
  json::Document document;
  std::set<std::string_view> shards;

  [[nodiscard]] json::Range<json::Member> tensors() const { return document.root()["weight_map"].members(); }
};

Result<ShardIndex> read_shard_index(const storage::File& file) {
  if (file.size() == 0) return fail(Cause::truncated, "The file is empty", file.location());
  ShardIndex index{CKPTDB_TRY(read_json(file, limits::kTreeJsonBytes)), {}};
  std::string_view last;
  for (const auto& [tensor, value] : index.tensors()) {
    const std::string_view shard = value.string().value_or("");
    if (shard.empty()) return fail(Cause::corrupt, "The index gives a tensor no shard", file.location());
    if (shard != last) index.shards.insert(shard);
    last = shard;
  }
  if (index.shards.empty()) return fail(Cause::corrupt, "The index has no `weight_map`", file.location());
  return index;
}

// Numbered shards are matched to the index by name. The index is opened only if other files could be its shards too.
std::vector<std::string> shards_of_index(Claimer& claimer, const storage::Entry& index, std::string_view whole,
                                         std::string_view extension) {
  const storage::Directory& directory = claimer.directory();
  const Hash edition = Hasher().add(index.size).add(index.modified_ns).finish();
  const Question question{index.name, static_cast<std::uint32_t>(edition.low)};
  std::optional<Result<ShardIndex>> read;
  const Judge is_named = [&](const storage::File& file) -> Result<bool> {
    if (!read) read.emplace(read_shard_index(directory.handle(index)));
    if (*read) return (*read)->shards.contains(name_of(file.location()));
    return model::is_storage_fault(read->error().cause) ? Result<bool>(fail(read->error())) : false;
  };
  std::vector<std::string> shards;
  for (const storage::Entry& file : directory.files()) {
    if (!file.name.ends_with(extension) || model::is_known_for(model::kNoItem, file.name) || !claimer.is_free(file))
      continue;
    const std::optional<ShardName> name = parse_shard_name(file.name);
    if ((name && name->whole == whole) ||
        claimer.sniffer().sniff(question, directory.handle(file), is_named).value_or(false)) {
      shards.push_back(file.name);
    }
  }
  return shards;
}

bool holds_weights(Claimer& claimer, std::string_view shard) {
  return claimer.sniff(*claimer.directory().file(shard), claimer.format().likelihood(shard));
}

void claim_indexed_sets(Claimer& claimer, std::string_view extension) {
  for (const storage::Entry& file : claimer.directory().files()) {
    const std::optional<std::string> whole = whole_of_index(file.name);
    if (!whole || !whole->ends_with(extension) || !claimer.is_free(file)) continue;
    std::vector<std::string> shards = shards_of_index(claimer, file, *whole, extension);
    // Merging the shards into one file often leaves the index behind.
    if (shards.empty() && claimer.directory().has(*whole)) continue;
    if (is_pretrained_file(file.name) || (!shards.empty() && holds_weights(claimer, shards.front()))) {
      claimer.claim(file.name, std::move(shards));
    }
  }
}

void claim_numbered_sets(Claimer& claimer, std::string_view extension) {
  std::map<std::pair<std::string, std::int64_t>, std::vector<std::string>> sets;
  for (const storage::Entry& file : claimer.directory().files()) {
    std::optional<ShardName> name = file.name.ends_with(extension) ? parse_shard_name(file.name) : std::nullopt;
    if (name && claimer.is_free(file)) sets[{std::move(name->whole), name->count}].push_back(file.name);
  }
  for (auto& [whole, shards] : sets) {
    std::ranges::sort(shards, natural_less);
    if (is_pretrained_file(shards.front()) || holds_weights(claimer, shards.front())) {
      claimer.claim(shards.front(), {std::next(shards.begin()), shards.end()});
    }
  }
}

bool is_shard_index(const ItemPlace& place) { return whole_of_index(name_of(place.location())).has_value(); }

// A shard that was replaced by one of another save may parse, and still lack tensors.
void check_listed_tensors(const ShardIndex& index, const storage::File& index_file, FileLeaves& leaves) {
  Arena paths;
  std::unordered_set<std::string_view> found(leaves.tree.leaves.size());
  for (const model::RawLeaf& leaf : leaves.tree.leaves) {
    if (!leaf.keys.empty()) found.insert(leaf.keys.front());
    if (leaf.keys.size() > 1) found.insert(paths.keep(joined(leaf.keys, "/")));
  }
  for (const auto& [tensor, shard] : index.tensors()) {
    // TensorFlow's shards leave out the model's name, which the index has as a first level.
    if (found.contains(tensor) || found.contains(tensor.substr(tensor.find('/') + 1))) continue;
    return leaves.stop_at({Cause::missing, fmt::format("The index lists {}, which no shard holds", tensor)},
                          index_file);
  }
}

FileLeaves read_indexed_set(const ItemPlace& place, const ReadLeaves& read_leaves) {
  FileLeaves leaves;
  const Result<ShardIndex> index = read_shard_index(*place.file);
  if (!index) {
    leaves.stop_at(index.error(), *place.file);
    for (const storage::File& part : place.parts) leaves.append(read_leaves(part));
    return leaves;
  }
  std::vector<Error> absent;
  for (const std::string_view name : index->shards) {
    if (Result<storage::File> shard = find_shard(place, name)) {
      leaves.append(read_leaves(*shard));
    } else {
      absent.push_back(std::move(shard.error()));
    }
  }
  if (absent.size() > 1) absent.front().message += fmt::format(" (one of {} shards that were not read)", absent.size());
  if (!absent.empty()) leaves.stop_at(absent.front(), *place.file);
  if (!leaves.is_partial) check_listed_tensors(*index, *place.file, leaves);
  return leaves;
}

void check_numbering(const ItemPlace& place, const ShardName& first, FileLeaves& leaves) {
  const auto present = static_cast<std::int64_t>(place.parts.size() + 1);
  if (present < first.count) {
    leaves.stop_at({Cause::missing, fmt::format("Only {} of its {} shards are there", present, first.count)},
                   *place.file);
  } else if (is_pretrained_file(first.whole)) {
    leaves.health.add(
        {Cause::missing, fmt::format("The shards have no {}.index.json", escape_bytes(first.whole)), place.location()});
  }
}

}  // namespace

bool is_in_shard_set(std::string_view name, std::string_view extension) {
  if (name.ends_with(extension)) return parse_shard_name(name).has_value();
  const std::optional<std::string> whole = whole_of_index(name);
  return whole && whole->ends_with(extension);
}

void claim_shard_sets(Claimer& claimer, std::string_view extension) {
  const auto is_member = [&](const storage::Entry& file) { return is_in_shard_set(file.name, extension); };
  if (std::ranges::none_of(claimer.directory().files(), is_member)) return;
  claim_indexed_sets(claimer, extension);
  claim_numbered_sets(claimer, extension);
}

// The directory knows why a shard was not claimed: it may be excluded, or a symlink.
Result<storage::File> find_shard(const ItemPlace& place, std::string_view name) {
  if (contains(name, "/")) return fail(Cause::unsupported, "The index names shards in other directories");
  const auto found = std::ranges::find(place.parts, name, [](const auto& part) { return name_of(part.location()); });
  if (found != place.parts.end()) return *found;
  if (place.beside != nullptr && place.beside->has(name)) return place.beside->find(name);
  return fail(Cause::missing, fmt::format("The shard {} is missing", name));
}

FileLeaves read_file_or_shards(const ItemPlace& place, const ReadLeaves& read_leaves) {
  if (is_shard_index(place)) return read_indexed_set(place, read_leaves);
  FileLeaves leaves = read_leaves(*place.file);
  for (const storage::File& part : place.parts) leaves.append(read_leaves(part));
  if (const auto first = parse_shard_name(name_of(place.location()))) check_numbering(place, *first, leaves);
  return leaves;
}

std::vector<storage::File> data_files(const ItemPlace& place) {
  std::vector<storage::File> files = place.parts;
  if (!is_shard_index(place)) {
    files.insert(files.begin(), *place.file);
  } else if (const Result<ShardIndex> index = read_shard_index(*place.file)) {
    files.clear();
    for (const std::string_view name : index->shards) {
      if (Result<storage::File> shard = find_shard(place, name)) files.push_back(std::move(*shard));
    }
  }
  return files;
}

}  // namespace ckptdb::formats
