#include "formats/shard_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <unordered_set>

#include "formats/file_names.h"
#include "formats/json_file.h"
#include "formats/shard_names.h"
#include "model/frameworks.h"
#include "util/huge_pages.h"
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

Result<ShardIndex> parse_shard_index(const Result<Buffer>& text, const storage::File& file) {
  if (!text) return fail(text.error());
  ShardIndex index{CKPTDB_TRY(in_file(json::Document::parse(*text), file.location())), {}};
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

Result<ShardIndex> read_shard_index(const storage::File& file) {
  return parse_shard_index(read_index_text(file), file);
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

// Reads a few hundred shards at a time, so that a set past the limit is refused before it fills the memory.
void append_shards(std::span<const storage::File> shards, const ReadLeaves& read_leaves, FileLeaves& all) {
  constexpr std::size_t kMostAtOnce = 256;
  for (std::span<const storage::File> batch; !shards.empty(); shards = shards.subspan(batch.size())) {
    batch = shards.first(std::min(kMostAtOnce, shards.size()));
    std::vector<FileLeaves> each(batch.size());
    std::atomic<std::size_t> count = all.tree.leaves.size();
    storage::read_side_by_side(batch, [&](std::size_t i) {
      if (count <= limits::kLeaves) count += (each[i] = read_leaves(batch[i])).tree.leaves.size();
    });
    if (count > limits::kLeaves) {
      all = {};
      all.is_partial = true;
      return all.health.add({Cause::limit, "Its shards have more tensors than the limit",
                             std::string(parent_of(batch.front().location()))});
    }
    reserve_to_fill(all.tree.leaves, count);
    for (FileLeaves& one : each) all.append(std::move(one));
  }
}

// A shard that was replaced by one of another save may parse, and still lack tensors.
void check_listed_tensors(const ShardIndex& index, const storage::File& index_file, FileLeaves& leaves) {
  // Writers mostly list the tensors in the order of the shards, and comparing those needs no set.
  auto next = leaves.tree.leaves.begin();
  std::vector<std::string_view> unmatched;
  for (const auto& [tensor, shard] : index.tensors()) {
    const bool is_next = next != leaves.tree.leaves.end() && !next->keys.empty() && next->keys.front() == tensor;
    is_next ? void(++next) : unmatched.push_back(tensor);
  }
  if (unmatched.empty()) return;

  Arena paths;
  std::unordered_set<std::string_view> found(leaves.tree.leaves.size());
  for (const model::RawLeaf& leaf : leaves.tree.leaves) {
    if (!leaf.keys.empty()) found.insert(leaf.keys.front());
    if (leaf.keys.size() > 1) found.insert(paths.keep(joined(leaf.keys, "/")));
  }
  for (const std::string_view tensor : unmatched) {
    // TensorFlow's shards leave out the model's name, which the index has as a first level.
    if (found.contains(tensor) || found.contains(tensor.substr(tensor.find('/') + 1))) continue;
    return leaves.stop_at({Cause::missing, fmt::format("The index lists {}, which no shard holds", tensor)},
                          index_file);
  }
}

FileLeaves read_indexed_set(const ItemPlace& place, const Result<ShardIndex>& index, const ReadLeaves& read_leaves) {
  FileLeaves leaves;
  if (!index) {
    leaves.stop_at(index.error(), *place.file);
    append_shards(place.parts, read_leaves, leaves);
    return leaves;
  }
  std::vector<storage::File> shards;
  std::vector<Error> absent;
  for (const std::string_view name : index->shards) {
    if (Result<storage::File> shard = find_shard(place, name)) {
      shards.push_back(std::move(*shard));
    } else {
      absent.push_back(std::move(shard.error()));
    }
  }
  append_shards(shards, read_leaves, leaves);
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
  const auto name_of_part = [](const storage::File& part) -> std::string_view { return part.entry().name; };
  // The parts are nearly always sorted, and there may be thousands.
  auto found = std::partition_point(place.parts.begin(), place.parts.end(),
                                    [&](const storage::File& part) { return name_of_part(part) < name; });
  if (found == place.parts.end() || name_of_part(*found) != name)
    found = std::ranges::find(place.parts, name, name_of_part);
  if (found != place.parts.end()) return *found;
  if (place.beside != nullptr && place.beside->has(name)) return place.beside->find(name);
  return fail(Cause::missing, fmt::format("The shard {} is missing", name));
}

bool is_shard_index(const ItemPlace& place) { return whole_of_index(name_of(place.location())).has_value(); }

Result<Buffer> read_index_text(const storage::File& file) {
  if (file.size() == 0) return fail(Cause::truncated, "The file is empty", file.location());
  return file.read_all(limits::kTreeJsonBytes);
}

FileLeaves read_file_or_shards(const ItemPlace& place, const ReadLeaves& read_leaves,
                               const Result<Buffer>* index_text) {
  if (is_shard_index(place)) {
    return read_indexed_set(
        place, index_text != nullptr ? parse_shard_index(*index_text, *place.file) : read_shard_index(*place.file),
        read_leaves);
  }
  FileLeaves leaves = read_leaves(*place.file);
  append_shards(place.parts, read_leaves, leaves);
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
