#include "frameworks/rank_files/rank_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "frameworks/ranks.h"
#include "storage/name_ranges.h"
#include "util/location.h"

namespace ckptdb::frameworks {
namespace {

// The rest of the name is as in `8_rank_0.pt`.
constexpr std::string_view kModelOfWorld = "model_world_size_";

// A name such as `model_rank1.pt` or `consolidated.01.pth`, cut around its rank.
struct RankedName {
  std::string_view before;
  std::string_view digits;
  std::string_view extension;
};

std::optional<RankedName> parse_ranked_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.rfind('.'));
  const std::string_view before = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  const bool has_rank_word =
      before.ends_with("rank") || before.ends_with("rank_") || before.ends_with("rank-") || before == "consolidated.";
  if (!has_rank_word || before.size() == stem.size()) return std::nullopt;
  return RankedName{before, stem.substr(before.size()), name.substr(stem.size())};
}

// An adapter has a rank too, but never 0. The digits may be padded with zeros.
bool is_one_of_several(const RankedName& name, const storage::Directory& directory) {
  return std::ranges::any_of(std::array{std::size_t{1}, name.digits.size()}, [&](std::size_t width) {
    const auto has_rank = [&](int rank) {
      return directory.has(fmt::format("{}{:0{}}{}", name.before, rank, width, name.extension));
    };
    return has_rank(0) && has_rank(1);
  });
}

void require_whole_world(const storage::Directory& directory, Save& save) {
  std::set<std::int64_t> ranks;
  std::int64_t count = 0;
  for (const storage::Entry& file : storage::files_starting_with(directory, kModelOfWorld)) {
    ranks.insert(rank_after(file.name, "_rank_").value_or(-1));
    count = std::max(count, rank_after(file.name, kModelOfWorld).value_or(0));
  }
  require_ranks(ranks, count, "model file", directory, save);
}

class RankFiles final : public Framework {
 public:
  [[nodiscard]] std::optional<StepName> parse_step(std::string_view name) const override {
    const bool is_part = name.starts_with("consolidated.") && parse_ranked_name(name);
    return is_part ? std::optional(StepName{std::nullopt, std::string(name)}) : std::nullopt;
  }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    const bool is_split =
        directory.has("consolidated.01.pth") || !storage::files_starting_with(directory, kModelOfWorld).empty();
    return is_split ? Mark::model : Mark::none;
  }

  void hint_item(const Save& save, std::string_view location, model::ItemHints& hints) const override {
    const std::optional<RankedName> name = parse_ranked_name(name_of(location));
    const storage::Directory* directory = name ? save.directory_of(location) : nullptr;
    if (!name || directory == nullptr) return;
    if (rank_after(name->before, kModelOfWorld) <= 1 && !is_one_of_several(*name, *directory)) return;
    using Share = model::ItemHints::Share;
    hints.share = parse_digits(name->digits) == 0 ? Share::first_slice : Share::slice;
  }

  void read_commit(Save& save) const override {
    for (const storage::Directory* directory : save.files().plain_directories) require_whole_world(*directory, save);
  }
};

}  // namespace

const Framework& rank_files() {
  static const RankFiles framework;
  return framework;
}

}  // namespace ckptdb::frameworks
