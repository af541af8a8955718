#include "frameworks/megatron/megatron.h"

#include <algorithm>
#include <map>
#include <vector>

#include "frameworks/ranks.h"
#include "storage/name_ranges.h"
#include "util/location.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kRankDirectory = "mp_rank_";
constexpr std::string_view kRankFile = "model_optim_rng.pt";

// `mp_rank_01`, or with the stage of a pipeline `mp_rank_01_003`. The rank of an expert may follow.
bool is_rank_directory(std::string_view name) {
  return name.starts_with(kRankDirectory) && name.size() > kRankDirectory.size() &&
         name.find_first_not_of("0123456789_", kRankDirectory.size()) == std::string_view::npos;
}

std::vector<const storage::Directory*> rank_directories(const storage::Directory& directory) {
  std::vector<const storage::Directory*> found;
  for (const auto& below : storage::subdirectories_starting_with(directory, kRankDirectory)) {
    if (is_rank_directory(below->name())) found.push_back(below.get());
  }
  return found;
}

// Its `torch_dist` form.
bool is_distributed_save(const storage::Directory& directory) {
  if (!directory.has("common.pt") && !(directory.has("metadata.json") && number_after(directory.name(), "iter_"))) {
    return false;
  }
  return std::ranges::any_of(storage::files_starting_with(directory, "__"),
                             [](const storage::Entry& file) { return file.name.ends_with(".distcp"); });
}

// Every stage has the same tensor ranks.
void require_all_ranks(const storage::Directory& top, Save& save) {
  std::map<std::string_view, std::set<std::int64_t>> ranks_by_stage;
  std::set<std::int64_t> stages;
  std::int64_t rank_count = 0;
  for (const storage::Directory* below : rank_directories(top)) {
    const std::vector<std::string_view> numbers = split(below->name().substr(kRankDirectory.size()), '_');
    const std::int64_t rank = parse_digits(numbers.front()).value_or(0);
    const std::string_view stage = numbers.size() > 1 ? numbers[1] : "0";
    ranks_by_stage[stage].insert(rank);
    stages.insert(parse_digits(stage).value_or(0));
    rank_count = std::max(rank_count, saturating_plus(rank, 1));
    const bool has_only_optimizer = below->files().size() == 1 && below->has("distrib_optim.pt");
    if (below->was_listed_empty() || (has_only_optimizer && below->skipped().empty())) {
      save.health().add({Cause::missing, "The file is missing", child_of(below->location(), kRankFile)});
    }
  }
  for (const auto& [stage, ranks] : ranks_by_stage) require_ranks(ranks, rank_count, "directory", top, save);
  require_ranks(stages, saturating_plus(*stages.rbegin(), 1), "pipeline stage", top, save);
}

class Megatron final : public Framework {
 public:
  [[nodiscard]] std::optional<StepName> parse_step(std::string_view name) const override {
    return is_rank_directory(name) ? std::optional(StepName{std::nullopt, std::string(name)}) : std::nullopt;
  }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    const bool is_save = !rank_directories(directory).empty() || is_distributed_save(directory);
    return is_save && !holds_steps(directory) ? Mark::save : Mark::none;
  }

  void hint_item(const Save& save, std::string_view location, model::ItemHints& hints) const override {
    const std::string_view rank = name_of(parent_of(location));
    if (!is_rank_directory(rank)) return;
    if (name_of(location) == "distrib_optim.pt") {
      hints.role = model::Role::optimizer;
      return;
    }
    // The file's name lists its parts, and is no role.
    if (name_of(location) == kRankFile) hints.role.reset();
    const storage::Directory* top = save.directory_of(parent_of(location));
    const bool is_first = rank.find_first_not_of("0_", kRankDirectory.size()) == std::string_view::npos;
    if (rank != "mp_rank_00" || (top != nullptr && rank_directories(*top).size() > 1)) {
      hints.share = is_first ? model::ItemHints::Share::first_slice : model::ItemHints::Share::slice;
    }
  }

  void read_commit(Save& save) const override {
    const storage::Directory* top = save.files().top;
    if (top == nullptr || mark_of(*top) == Mark::none) return;
    save.name_framework("megatron");
    if (!rank_directories(*top).empty()) return require_all_ranks(*top, save);
    if (!top->has("metadata.json") && number_after(top->name(), "iter_")) {
      save.mark_unfinished(top->location(), "The save has not finished: it has no metadata.json.");
    }
  }
};

}  // namespace

const Framework& megatron() {
  static const Megatron framework;
  return framework;
}

}  // namespace ckptdb::frameworks
