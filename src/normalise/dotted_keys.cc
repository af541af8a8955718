#include "normalise/dotted_keys.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/huge_pages.h"
#include "util/sort_runs.h"
#include "util/text.h"

namespace ckptdb::normalise {
namespace {

// Levels beyond this stay joined, so that a crafted key cannot make the recursion deep.
constexpr std::size_t kMostLevels = 64;

void append_levels(std::string_view key, std::vector<std::string_view>& levels) {
  while (levels.size() < kMostLevels) {
    const std::size_t end = std::ranges::find_if(key, [](char c) { return c == '.' || c == '/'; }) - key.begin();
    if (end == key.size()) break;
    if (!words::kModuleWrapper.has(key.substr(0, end))) levels.push_back(key.substr(0, end));
    key.remove_prefix(end + 1);
  }
  levels.push_back(key);
}

}  // namespace

Guesses guess_dotted_roles(std::span<const model::RawLeaf> leaves, std::optional<model::Role> item_role, Arena& text) {
  Arena key_lists;
  std::vector<std::span<const std::string_view>> keys;
  keys.reserve(leaves.size());
  std::vector<std::string_view> levels;
  for (const model::RawLeaf& leaf : leaves) {
    levels.clear();
    for (const std::string_view key : leaf.keys) append_levels(key, levels);
    keys.push_back(key_lists.keep(levels));
  }

  // The guesser needs the leaves under each key to be neighbours, which the order of whole names does not ensure.
  std::vector<std::size_t> order(leaves.size());
  std::iota(order.begin(), order.end(), 0);
  sort_runs(order, [&](std::size_t a, std::size_t b) {
    const auto [left, right] =
        std::ranges::mismatch(keys[a], keys[b], [](auto one, auto other) { return is_same_text(one, other); });
    return right != keys[b].end() && (left == keys[a].end() || is_before(*left, *right));
  });
  std::vector<model::RawLeaf> nested;
  reserve_to_fill(nested, leaves.size());
  for (const std::size_t i : order) nested.emplace_back(leaves[i]).keys = keys[i];

  const Guesses sorted = guess_roles(nested, item_role, text, KeyStyle::dotted);
  Guesses guesses{std::vector<Guess>(leaves.size()), sorted.declares_params, sorted.params_are_ema};
  for (std::size_t i = 0; i < order.size(); ++i) {
    guesses.leaves[order[i]] = sorted.leaves[i];
    guesses.leaves[order[i]].path_length = leaves[order[i]].keys.size();
  }
  return guesses;
}

std::string_view name_from_dotted(std::string_view key, Arena& text) {
  std::vector<std::string_view> levels;
  append_levels(key, levels);
  std::string name(levels.front());
  for (const std::string_view level : std::span(levels).subspan(1)) (name += all_digits(level) ? '_' : '/') += level;
  return text.keep(name);
}

}  // namespace ckptdb::normalise
