#include "frameworks/deepspeed/deepspeed.h"

#include <algorithm>
#include <array>
#include <map>

#include "frameworks/ranks.h"
#include "storage/name_ranges.h"
#include "util/location.h"

namespace ckptdb::frameworks {
namespace {

using Share = model::ItemHints::Share;

bool is_model_states(std::string_view name) { return name.ends_with("model_states.pt"); }
bool is_optimizer_states(std::string_view name) { return name.ends_with("_optim_states.pt"); }

// ZeRO splits its state over the ranks that work on different data.
Amount data_rank(std::string_view name) { return rank_after(name, "zero_pp_rank_"); }

// The others each hold a part of the model.
Amount model_rank(std::string_view name) { return rank_after(name, "mp_rank_"); }

bool has_rank_states(const storage::Directory& directory) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"mp_rank_", "zero_pp_rank_", "bf16_zero_pp_rank_"});
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return std::ranges::any_of(storage::files_starting_with(directory, prefix), [](const storage::Entry& file) {
      return is_model_states(file.name) || is_optimizer_states(file.name);
    });
  });
}

// Tensor parallelism cuts weights and repeats the small ones, and the stages of a pipeline repeat tied ones. The files
// say neither.
bool splits_the_model(const storage::Directory& directory) {
  return std::ranges::any_of(directory.files(), [](const storage::Entry& file) { return model_rank(file.name) > 0; }) ||
         std::ranges::any_of(storage::files_starting_with(directory, "layer_"), [](const storage::Entry& file) {
           return is_model_states(file.name) && !contains(file.name, "_expert_");
         });
}

// The optimizer's files are often deleted to save space, so they are needed only if some are left.
void require_all_ranks(const storage::Directory& directory, Save& save) {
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
    // Under stage 3 they hold the weights themselves.
    if (!ranks.with_optimizer.empty() || !ranks.with_model.empty()) {
      require_ranks(ranks.with_optimizer, ranks.count, "optimizer file", directory, save);
    }
  }
}

class DeepSpeed final : public Framework {
 public:
  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    return has_rank_states(directory) && !holds_steps(directory) ? Mark::save : Mark::none;
  }

  void hint_item(const Save& save, std::string_view location, model::ItemHints& hints) const override {
    const std::string_view name = name_of(location);
    if (is_optimizer_states(name)) hints.role = model::Role::optimizer;
    if (!is_model_states(name)) return;
    hints.role.reset();
    hints.rules.push_back({"frozen_param_fragments/*", model::Role::other});
    const storage::Directory* directory = save.directory_of(location);
    const storage::Directory* top = save.files().top;
    if (data_rank(name) > 0 || (top != nullptr && has_exported_model(*top))) {
      hints.rules.push_back({"module/*", model::Role::copy});
    } else if (directory != nullptr ? splits_the_model(*directory) : model_rank(name) > 0) {
      hints.share = model_rank(name) == 0 ? Share::first_slice : Share::slice;
    }
  }

  void read_commit(Save& save) const override {
    for (const storage::Directory* directory : save.files().plain_directories) {
      if (mark_of(*directory) == Mark::none) continue;
      if (directory == save.files().top) save.name_framework("deepspeed");
      require_all_ranks(*directory, save);
    }
  }
};

}  // namespace

const Framework& deepspeed() {
  static const DeepSpeed framework;
  return framework;
}

}  // namespace ckptdb::frameworks
