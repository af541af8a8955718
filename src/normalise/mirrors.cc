#include "normalise/mirrors.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "normalise/node_kinds.h"
#include "normalise/vocabulary.h"
#include "util/hash.h"

namespace ckptdb::normalise {
namespace {

using model::RawLeaf;
using model::Role;

// A word such as `target` deeper in a name is more likely part of a layer's name.
constexpr std::size_t kLevelsWithCopyWord = 2;

bool have_one_shape(const RawLeaf& a, const RawLeaf& b) {
  return a.shape && b.shape ? std::ranges::equal(*a.shape, *b.shape) : !a.shape && !b.shape;
}

// A name that is cut at a word which marks a copy.
struct CopyName {
  Role role;
  std::string_view before;
  std::string_view after;

  // The name with another word in that place, or with none.
  [[nodiscard]] std::string with(std::string_view word) const {
    std::string name(before);
    if (!word.empty()) return (name += word) += after;
    if (after.starts_with('_') || before.empty() || before.ends_with('/')) return name += after.substr(1);
    name.pop_back();
    return name += after;
  }
};

std::optional<CopyName> as_copy_name(std::string_view name) {
  std::size_t level = 0;
  for (std::size_t start = 0; level < kLevelsWithCopyWord;) {
    const std::size_t end = name.find_first_of("_/", start);
    if (end == std::string_view::npos || name.find('/', end) == std::string_view::npos) break;
    if (const auto role = role_of_copy_word(name.substr(start, end - start))) {
      return CopyName{*role, name.substr(0, start), name.substr(end)};
    }
    level += name[end] == '/' ? 1 : 0;
    start = end + 1;
  }
  return std::nullopt;
}

class CopyFinder {
 public:
  CopyFinder(Leaves leaves, std::span<Guess> guesses) : leaves_(leaves), guesses_(guesses) {}

  void run() {
    std::map<std::string_view, std::vector<std::size_t>> subtrees;
    for (std::size_t i = 0; i < leaves_.size(); ++i) {
      Guess& guess = guesses_[i];
      if (!guess.name || !leaves_[i].is_tensor() || (guess.role != Role::param && guess.role != Role::other)) continue;
      if (const auto copy = as_copy_name(*guess.name)) {
        subtrees[guess.name->substr(0, guess.name->size() - copy->after.size() + copy->after.find('/'))].push_back(i);
      } else if (guess.role == Role::param) {
        const auto [first, is_new] = weights_.try_emplace(*guess.name, i);
        if (!is_new && have_one_shape(leaves_[i], leaves_[first->second])) guess.role = Role::copy;
      }
    }
    for (const auto& [name, members] : subtrees) mark_if_mirror(members);
  }

 private:
  // The weight that a leaf repeats, if `word` takes the place of the word that marks it as a copy.
  [[nodiscard]] const Guess* original_of(std::size_t leaf, std::string_view word) const {
    const std::optional<CopyName> copy = as_copy_name(guesses_[leaf].name.value_or(""));
    const auto found = copy ? weights_.find(copy->with(word)) : weights_.end();
    const bool matches = found != weights_.end() && have_one_shape(leaves_[leaf], leaves_[found->second]);
    return matches ? &guesses_[found->second] : nullptr;
  }

  void mark_if_mirror(const std::vector<std::size_t>& members) {
    for (const std::string_view word : words_for_original()) {
      const auto is_matched = [&](std::size_t i) {
        return original_of(i, word) != nullptr || guesses_[i].role == Role::other;
      };
      const auto has_original = [&](std::size_t i) { return original_of(i, word) != nullptr; };
      if (!std::ranges::all_of(members, is_matched) || std::ranges::none_of(members, has_original)) continue;
      for (const std::size_t i : members) {
        const std::optional<CopyName> copy = as_copy_name(guesses_[i].name.value_or(""));
        if (const Guess* original = original_of(i, word); copy && original != nullptr) {
          guesses_[i].role = copy->role;
          guesses_[i].name = original->name;
        }
      }
      return;
    }
  }

  Leaves leaves_;
  std::span<Guess> guesses_;
  std::unordered_map<std::string_view, std::size_t> weights_;
};

// The names and shapes of the arrays under a child, without its own key. It is empty if a shape is unknown.
std::optional<Hash> signature_of(const Child& child, std::size_t depth) {
  if (child.is_leaf || !holds_weight(child)) return std::nullopt;
  Hasher hasher;
  for (const RawLeaf& leaf : child.leaves) {
    if (!leaf.is_tensor()) continue;
    if (!leaf.shape) return std::nullopt;
    for (const std::string_view key : leaf.keys.subspan(depth + 1)) hasher.add(key);
    for (const std::int64_t extent : *leaf.shape) hasher.add(extent);
  }
  return hasher.finish();
}

bool is_step_count(const Child& child) {
  const RawLeaf& leaf = child.leaves.front();
  return child.is_leaf && leaf.is_tensor() && leaf.shape && leaf.shape->empty() &&
         (is_counter(child.key) || child.key == "t");
}

// The names of the weights are those of `weights`, which the slot has in the same order.
void mark_as_slot(const Child& slot, const Child& weights, const RawLeaf* first, std::span<Guess> guesses) {
  const RawLeaf* weight = weights.leaves.data();
  for (const RawLeaf& leaf : slot.leaves) {
    if (!leaf.is_tensor()) continue;
    while (!weight->is_tensor()) ++weight;
    Guess& guess = guesses[&leaf - first];
    guess = {Role::optimizer, guess.path_length, guesses[weight++ - first].name, slot.key};
  }
}

}  // namespace

void mark_copies(Leaves leaves, std::span<Guess> guesses) { CopyFinder(leaves, guesses).run(); }

void mark_unnamed_slots(Leaves leaves, std::span<Guess> guesses) {
  constexpr std::size_t kMostParts = 16;
  const Node top(leaves, 0);
  if (top.children.size() > kMostParts) return;
  for (const Child& part : top.children) {
    if (part.is_leaf) continue;
    const Node state(part.leaves, 1);
    if (state.children.size() > kMostParts || !state.any(is_step_count)) continue;
    for (const Child& slot : state.children) {
      const std::optional<Hash> signature = signature_of(slot, 1);
      const auto weights = std::ranges::find_if(
          top.children, [&](const Child& one) { return signature && signature_of(one, 0) == signature; });
      if (weights == top.children.end()) continue;
      mark_as_slot(slot, *weights, leaves.data(), guesses);
      for (const Child& count : state.children) {
        Guess& guess = guesses[count.leaves.data() - leaves.data()];
        if (is_step_count(count)) guess = {Role::optimizer, guess.path_length, std::nullopt, count.key};
      }
    }
  }
}

}  // namespace ckptdb::normalise
