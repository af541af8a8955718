// DeepSpeed, Megatron, FSDP and others, in which each process saves files of its own.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "frameworks/rules.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

using Share = model::ItemHints::Share;

// The number that a pattern has in parentheses.
Amount number_in(std::string_view name, const Names& patterns) {
  const std::optional<std::string_view> digits = patterns.match(name);
  return digits ? parse_digits(*digits) : std::nullopt;
}

Share share_of(Amount rank) { return rank == 0 ? Share::first_slice : Share::slice; }

// Ranks count from 0, so each number below `count` that is not in `found` is a lost file. `what` names such a file.
void require_ranks(const std::set<std::int64_t>& found, std::int64_t count, std::string_view what,
                   const storage::Directory& directory, Save& save) {
  std::int64_t rank = 0;
  while (found.contains(rank)) ++rank;
  if (rank >= count) return;
  // A rank's file that was left out of the scan may well be there.
  const bool may_be_skipped =
      std::ranges::any_of(directory.skipped(), [](const auto& one) { return contains(one.entry.name, "rank"); });
  save.health().add({may_be_skipped ? Cause::skipped : Cause::missing,
                     fmt::format("The {} of rank {} is missing", what, rank), directory.location()});
}

// DeepSpeed.

bool is_model_states(std::string_view name) { return model::kDeepSpeedModel.has(name); }
bool is_optimizer_states(std::string_view name) { return model::kDeepSpeedOptimizer.has(name); }

// The data-parallel rank, over which ZeRO splits its state.
Amount data_rank(std::string_view name) { return number_in(name, "*zero_pp_rank_(#)*"); }

// The model-parallel rank. Each such rank holds a part of the model.
Amount model_rank(std::string_view name) { return number_in(name, "*mp_rank_(#)*"); }

// Tensor parallelism cuts weights and repeats the small ones, and the stages of a pipeline repeat tied ones. The files
// record neither, so the true shapes are unknown.
bool splits_the_model(const storage::Directory& directory, const Save& save) {
  const auto [known, is_new] = save.splits_model().try_emplace(&directory);
  if (!is_new) return known->second;
  return known->second = std::ranges::any_of(directory.files(),
                                             [](const storage::Entry& file) { return model_rank(file.name) > 0; }) ||
                         directory.first_of("!*_expert_* layer_*model_states.pt");
}

// The optimizer's files are often deleted to save space, so they are needed only if some are left.
void require_deepspeed_ranks(const storage::Directory& directory, Save& save) {
  struct Ranks {
    std::set<std::int64_t> with_model;
    std::set<std::int64_t> with_optimizer;
    std::int64_t count = 0;
  };
  std::map<std::int64_t, Ranks> by_model_rank;
  std::set<std::int64_t> with_model;
  for (const storage::Entry& file : directory.files()) {
    const Amount part = contains(file.name, "expert_") ? std::nullopt : model_rank(file.name);
    if (!part || (!is_model_states(file.name) && !is_optimizer_states(file.name))) continue;
    Ranks& ranks = by_model_rank[*part];
    if (is_model_states(file.name)) with_model.insert(*part);
    if (const Amount rank = data_rank(file.name)) {
      (is_model_states(file.name) ? ranks.with_model : ranks.with_optimizer).insert(*rank);
      ranks.count = std::max(ranks.count, saturating_plus(*rank, 1));
    }
  }
  if (by_model_rank.empty()) return;
  require_ranks(with_model, saturating_plus(by_model_rank.rbegin()->first, 1), "model file", directory, save);
  for (const auto& [part, ranks] : by_model_rank) {
    if (!ranks.with_model.empty()) require_ranks(ranks.with_model, ranks.count, "model file", directory, save);
    // Under ZeRO stage 3, each rank has a model file, and the optimizer files hold the weights themselves.
    if (!ranks.with_optimizer.empty() || !ranks.with_model.empty()) {
      require_ranks(ranks.with_optimizer, ranks.count, "optimizer file", directory, save);
    }
  }
}

void hint_deepspeed(const Save& save, std::string_view location, model::ItemHints& hints) {
  const std::string_view name = name_of(location);
  if (!is_model_states(name)) return;
  hints.role.reset();
  hints.rules.push_back({"frozen_param_fragments/*", model::Role::other});
  const storage::Directory* directory = save.directory_of(location);
  if (data_rank(name) > 0 || (save.top() != nullptr && save.top()->first_of(model::kWholeModelFile))) {
    hints.rules.push_back({"module/*", model::Role::copy});
  } else if (directory != nullptr ? splits_the_model(*directory, save) : model_rank(name) > 0) {
    hints.share = share_of(model_rank(name));
  }
}

// Megatron.

// The numbers in `mp_rank_01`, or with the stage of a pipeline `mp_rank_01_003`. The rank of an expert may follow.
std::vector<std::int64_t> megatron_ranks(std::string_view name) {
  std::vector<std::int64_t> numbers;
  const std::optional<std::string_view> text = model::kMegatronRank.match(name);
  if (!text) return numbers;
  for (const std::string_view digits : split(*text, '_')) numbers.push_back(parse_digits(digits).value_or(0));
  return numbers;
}

// Every pipeline stage must have the same tensor-parallel ranks. The second number may instead be an expert's rank, and
// each rank on one of the two axes then has a single directory.
void require_megatron_ranks(const storage::Directory& top, Save& save) {
  std::map<std::int64_t, std::set<std::int64_t>> ranks_by_stage;
  std::set<std::int64_t> stages;
  std::int64_t rank_count = 0;
  for (const auto& below : top.subdirectories()) {
    const std::vector<std::int64_t> numbers = megatron_ranks(below->name());
    if (numbers.empty()) continue;
    const std::int64_t stage = numbers.size() > 1 ? numbers[1] : 0;
    ranks_by_stage[stage].insert(numbers[0]);
    stages.insert(stage);
    rank_count = std::max(rank_count, saturating_plus(numbers[0], 1));
    const auto is_weights = [](std::string_view name) {
      return name != model::kMegatronOptimizer && Names("*.pt *.pth *.ckpt *.distcp").has(name);
    };
    const auto is_inside = [&](std::string_view nested) { return is_within(nested, below->location()); };
    if (below->open() && std::ranges::none_of(save.files().nested, is_inside) &&
        std::ranges::none_of(below->files(), is_weights, &storage::Entry::name) &&
        std::ranges::none_of(below->skipped(), [&](const auto& one) { return is_weights(one.entry.name); })) {
      save.health().add({Cause::missing, "The file is missing", child_of(below->location(), model::kMegatronModel)});
    }
  }
  if (stages.empty()) return;
  std::multiset<std::int64_t> all_ranks;
  for (const auto& [stage, ranks] : ranks_by_stage) all_ranks.insert(ranks.begin(), ranks.end());
  const bool is_folded = stages.size() > 1 && std::ssize(all_ranks) == std::max(rank_count, std::ssize(stages));
  if (is_folded) require_ranks({all_ranks.begin(), all_ranks.end()}, rank_count, "directory", top, save);
  for (const auto& [stage, ranks] : ranks_by_stage) {
    if (!is_folded) require_ranks(ranks, rank_count, "directory", top, save);
  }
  require_ranks(stages, saturating_plus(*stages.rbegin(), 1), "pipeline stage", top, save);
}

void hint_megatron(const Save& save, std::string_view location, model::ItemHints& hints) {
  const std::vector<std::int64_t> numbers = megatron_ranks(name_of(parent_of(location)));
  if (numbers.empty() || name_of(location) == model::kMegatronOptimizer) return;
  // This name lists the file's contents, so `optim` and `rng` in it give no role.
  if (name_of(location) == model::kMegatronModel) hints.role.reset();
  const storage::Directory* top = save.directory_of(parent_of(location));
  const auto is_rank = [](const auto& below) { return !megatron_ranks(below->name()).empty(); };
  if (numbers != std::vector<std::int64_t>{0} ||
      (top != nullptr && std::ranges::count_if(top->subdirectories(), is_rank) > 1)) {
    hints.share = share_of(std::ranges::max(numbers));
  }
}

// FSDP, verl, and files with a rank in their name.

void hint_fsdp(const Save& save, std::string_view location, model::ItemHints& hints) {
  const std::string_view name = name_of(location);
  if (const Amount rank = number_in(name, model::kFsdpSlice)) hints.share = share_of(rank);
  const storage::Directory* directory = model::kFsdpModel.has(name) ? save.directory_of(location) : nullptr;
  if (directory != nullptr && directory->first_of(model::kWholeModelFile))
    hints.rules.push_back({"*", model::Role::copy});
}

Amount world_size(std::string_view name) { return number_in(name, "model_world_size_(#)*"); }

void require_whole_world(const storage::Directory& directory, Save& save) {
  std::set<std::int64_t> ranks;
  std::int64_t count = 0;
  for (const storage::Entry& file : directory.files()) {
    if (!world_size(file.name)) continue;
    ranks.insert(number_in(file.name, "*_rank_(#)*").value_or(-1));
    count = std::max(count, *world_size(file.name));
  }
  require_ranks(ranks, count, "model file", directory, save);
}

// For a name such as `model_rank1.pt` or `consolidated.01.pth`.
void hint_ranked_file(const Save& save, std::string_view location, model::ItemHints& hints) {
  const std::string_view name = name_of(location);
  const std::string_view stem = name.substr(0, name.rfind('.'));
  const std::optional<std::string_view> digits = Names("*rank(#) *rank_(#) *rank-(#) consolidated.(#)").match(stem);
  const storage::Directory* directory = digits ? save.directory_of(location) : nullptr;
  if (!digits || directory == nullptr) return;
  // A LoRA adapter's name has a rank too, but never rank 0. The digits may be padded with zeros.
  const auto has_two_ranks = [&](std::size_t width) {
    const auto has_rank = [&](int rank) {
      return directory->has(fmt::format("{}{:0{}}{}", stem.substr(0, stem.size() - digits->size()), rank, width,
                                        name.substr(stem.size())));
    };
    return has_rank(0) && has_rank(1);
  };
  if (world_size(name) > 1 || has_two_ranks(1) || has_two_ranks(digits->size()))
    hints.share = share_of(parse_digits(*digits));
}

void require_all_ranks(Save& save) {
  for (const SaveDirectory& directory : save.files().directories) {
    if (!directory.is_plain || directory.signs.empty()) continue;
    if (directory.sign_of(model::kDeepSpeed) != nullptr) require_deepspeed_ranks(*directory.listing, save);
    require_whole_world(*directory.listing, save);
  }
  if (save.sign_of(model::kMegatron) != nullptr) require_megatron_ranks(*save.top(), save);
}

// What the ranks' files record of their number. Only that shows the loss of the highest ranks.

// DeepSpeed records some counts once for each group of weights, or for each layer of experts.
std::int64_t highest_of(json::Value counts) {
  std::int64_t highest = counts.integer().value_or(0);
  for (const json::Value count : counts.elements()) highest = std::max(highest, count.integer().value_or(0));
  return highest;
}

template <typename RankOf>
void require_recorded(std::int64_t count, std::string_view what, const storage::Directory& directory, Save& save,
                      const RankOf& rank_of) {
  std::set<std::int64_t> ranks;
  for (const storage::Entry& file : directory.files()) {
    if (const Amount rank = rank_of(file.name)) ranks.insert(*rank);
  }
  if (!ranks.empty()) require_ranks(ranks, count, what, directory, save);
}

void require_experts(json::Value counts, const storage::Directory& directory, Save& save) {
  std::int64_t layer = 0;
  for (const json::Value count : counts.elements()) {
    const std::string pattern = fmt::format("layer_{}_expert_(#)_*", layer);
    require_recorded(count.integer().value_or(0), fmt::format("file of layer {} for the expert", layer), directory,
                     save,
                     [&](std::string_view name) { return parse_digits(match_pattern(pattern, name).value_or("")); });
    ++layer;
  }
}

void require_deepspeeds_counts(std::string_view name, json::Value values, const storage::Directory& directory,
                               Save& save) {
  if (is_optimizer_states(name)) {
    return require_recorded(
        highest_of(values["optimizer_state_dict"]["partition_count"]), "optimizer file", directory, save,
        [](std::string_view other) { return is_optimizer_states(other) ? data_rank(other) : std::nullopt; });
  }
  // Sequence parallelism makes more partitions than `dp_world_size`, and never fewer.
  require_recorded(highest_of(values["dp_world_size"]), "optimizer file", directory, save,
                   [](std::string_view other) { return is_optimizer_states(other) ? data_rank(other) : std::nullopt; });
  require_recorded(highest_of(values["mp_world_size"]), "model file", directory, save,
                   [](std::string_view other) { return is_model_states(other) ? model_rank(other) : std::nullopt; });
  require_experts(values["num_experts"], directory, save);
}

void require_megatrons_counts(json::Value arguments, const storage::Directory& top, Save& save) {
  const auto [tensor, pipeline] = arguments.pick("tensor_model_parallel_size", "pipeline_model_parallel_size");
  std::set<std::int64_t> ranks;
  std::set<std::int64_t> stages;
  for (const auto& below : top.subdirectories()) {
    const std::vector<std::int64_t> numbers = megatron_ranks(below->name());
    if (numbers.empty()) continue;
    ranks.insert(numbers[0]);
    stages.insert(numbers.size() > 1 ? numbers[1] : 0);
  }
  const std::int64_t stage_count = pipeline.integer().value_or(0);
  require_ranks(ranks, tensor.integer().value_or(0), "directory", top, save);
  require_ranks(stages, stage_count, "pipeline stage", top, save);
}

// Often only rank 0 saves, so its file alone shows no loss.
void require_recorded_world(std::string_view name, std::int64_t count, const storage::Directory& directory,
                            Save& save) {
  constexpr Names kRanked = "*rank(#).* *rank_(#).* *rank-(#).*";
  const std::optional<std::string_view> digits = kRanked.match(name);
  if (!digits || parse_digits(*digits) == 0) return;
  const std::string_view start = name.substr(0, digits->data() - name.data());
  require_recorded(count, "file", directory, save, [&](std::string_view other) {
    return other.starts_with(start) ? number_in(other, kRanked) : std::nullopt;
  });
}

void require_recorded_ranks(Save& save) {
  for (const auto& [location, document] : save.item_values()) {
    const storage::Directory* directory = save.directory_of(location);
    if (directory == nullptr || save.health().status != model::Status::complete) return;
    const std::string_view name = name_of(location);
    const json::Value values = document.root();
    if (is_model_states(name) || is_optimizer_states(name)) require_deepspeeds_counts(name, values, *directory, save);
    const storage::Directory* above =
        megatron_ranks(directory->name()).empty() ? nullptr : save.directory_of(directory->location());
    if (above != nullptr) require_megatrons_counts(values["args"], *above, save);
    require_recorded_world(name, highest_of(values["world_size"]), *directory, save);
  }
}

void hint_ranks(const Save& save, std::string_view location, model::ItemHints& hints) {
  for (const auto hint : {hint_deepspeed, hint_megatron, hint_fsdp, hint_ranked_file}) hint(save, location, hints);
}

}  // namespace

const Rules kRankRules{
    .before_items = require_all_ranks, .hint_item = hint_ranks, .after_items = require_recorded_ranks};

}  // namespace ckptdb::frameworks
