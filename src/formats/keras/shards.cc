#include "formats/keras/shards.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "formats/json_file.h"
#include "formats/shard_set.h"
#include "util/limits.h"
#include "util/words.h"

namespace ckptdb::keras {
namespace {

constexpr std::string_view kIndexExtension = ".weights.json";
constexpr Names kShard = "(*)_%%%%%.weights.h5";

struct WeightsIndex {
  std::map<std::string, std::vector<std::string>> groups_by_shard;
  double total_bytes = 0;
};

Result<WeightsIndex> read_weights_index(const storage::File& file) {
  if (file.size() == 0) return fail(Cause::truncated, "The file is empty", file.location());
  const json::Document document = CKPTDB_TRY(formats::read_json(file, limits::kSideJsonBytes));
  WeightsIndex index{.total_bytes = document.root()["metadata"]["total_size"].number().value_or(0)};
  for (const auto& [group, shards] : document.root()["weight_map"].members()) {
    const std::string path(group.substr(group.starts_with('/') ? 1 : 0));
    if (const auto shard = shards.string()) index.groups_by_shard[std::string(*shard)].push_back(path);
    for (const json::Value shard : shards.elements())
      index.groups_by_shard[std::string(shard.string().value_or(""))].push_back(path);
  }
  if (index.groups_by_shard.empty()) return fail(Cause::corrupt, "The index has no `weight_map`", file.location());
  return index;
}

using ShardsByStem = std::map<std::string_view, std::vector<std::string>>;

// An index that was renamed still has its shards' old names.
std::vector<std::string> take_shards_named_in(formats::Claimer& claimer, const storage::Entry& index,
                                              ShardsByStem& sets) {
  const storage::Directory& directory = claimer.directory();
  for (auto one = sets.begin(); one != sets.end(); ++one) {
    const formats::Question question{fmt::format("keras-index-of-{}", one->first), claimer.format().version()};
    const auto names_them = [&](const storage::File& file) -> Result<bool> {
      const Result<WeightsIndex> read = read_weights_index(file);
      if (!read) return model::is_storage_fault(read.error().cause) ? Result<bool>(fail(read.error())) : false;
      return kShard.match(read->groups_by_shard.begin()->first) == one->first;
    };
    if (claimer.sniffer().sniff(question, directory.handle(index), names_them).value_or(false))
      return std::move(sets.extract(one).mapped());
  }
  return {};
}

// Shards without an index look like the saves of a run, but only the first of them has the model's own group.
void claim_orphans(formats::Claimer& claimer, std::vector<std::string> shards) {
  const formats::Question question{"keras-later-shard", claimer.format().version()};
  const auto is_later = [&](const std::string& name) {
    const auto judge = [](const storage::File& file) {
      return formats::judge_file(file, formats::Likelihood::possible, is_later_shard);
    };
    const storage::Directory& directory = claimer.directory();
    return claimer.sniffer().sniff(question, directory.handle(*directory.file(name)), judge).value_or(false);
  };
  // A writer that was killed leaves its last shard unreadable, so the second is asked.
  const std::string& second = shards[std::min<std::size_t>(1, shards.size() - 1)];
  if (is_later(second) && claimer.sniff(*claimer.directory().file(second), formats::Likelihood::likely))
    claimer.claim(shards.front(), {std::next(shards.begin()), shards.end()});
}

}  // namespace

bool is_weights_index(std::string_view name) { return name.ends_with(kIndexExtension); }

bool is_named_like_shard(std::string_view name) { return name.ends_with(".h5") && kShard.has(name); }

void claim_sharded_weights(formats::Claimer& claimer) {
  constexpr std::size_t kMostSetsAsked = 16;
  ShardsByStem sets;
  std::vector<const storage::Entry*> indexes;
  for (const storage::Entry& file : claimer.directory().files()) {
    if (is_weights_index(file.name) && claimer.is_free(file)) indexes.push_back(&file);
    if (is_named_like_shard(file.name) && claimer.is_free(file)) sets[*kShard.match(file.name)].push_back(file.name);
  }
  std::erase_if(indexes, [&](const storage::Entry* index) {
    auto shards = sets.extract(std::string_view(index->name).substr(0, index->name.size() - kIndexExtension.size()));
    if (shards) claimer.claim(index->name, std::move(shards.mapped()));
    return !shards.empty();
  });
  for (const storage::Entry* index : indexes) {
    if (!claimer.sniff(*index, formats::Likelihood::possible)) continue;
    claimer.claim(index->name, sets.size() <= kMostSetsAsked ? take_shards_named_in(claimer, *index, sets)
                                                             : std::vector<std::string>());
  }
  for (auto& [stem, shards] : sets | std::views::take(kMostSetsAsked)) claim_orphans(claimer, std::move(shards));
}

Result<std::vector<storage::File>> shards_of(const formats::ItemPlace& place) {
  const WeightsIndex index = CKPTDB_TRY(read_weights_index(*place.file));
  std::vector<storage::File> shards;
  for (const auto& [name, groups] : index.groups_by_shard)
    shards.push_back(CKPTDB_TRY(in_file(formats::find_shard(place, name), place.location())));
  return shards;
}

Result<> check_against_index(const storage::File& index_file, std::span<const WeightsFile> opened,
                             std::span<const Variable> variables) {
  const WeightsIndex index = CKPTDB_TRY(read_weights_index(index_file));
  if (index.groups_by_shard.size() != opened.size()) return fail(Cause::changed, "The index changed while it was read");
  auto file = opened.begin();
  for (const auto& [shard, groups] : index.groups_by_shard) {
    const auto absent = std::ranges::find_if(groups, [&](const auto& group) { return !file->objects.contains(group); });
    if (absent != groups.end())
      return fail(Cause::missing, fmt::format("The index lists {} in {}, which does not hold it", *absent, shard));
    ++file;
  }
  // Keras writes the index again before each new shard, and has by then counted that shard's first variable.
  double bytes = 0;
  for (const Variable& one : variables) bytes += static_cast<double>(one.dataset->bytes);
  if (bytes >= index.total_bytes) return {};
  return fail(Cause::missing,
              fmt::format("The index counts {} bytes of weights, and its shards hold {}", index.total_bytes, bytes));
}

}  // namespace ckptdb::keras
