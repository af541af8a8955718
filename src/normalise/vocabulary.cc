#include "normalise/vocabulary.h"

#include <algorithm>
#include <array>
#include <string>

#include "model/words.h"
#include "util/text.h"

namespace ckptdb::normalise {
namespace {

using model::Role;

struct WrapperWords {
  bool params = false;
  bool optimizer = false;
  bool ema = false;
  bool rng = false;

  // Records a word of a key. Returns false if the word is no wrapper word, as `actor` is not.
  bool note(std::string_view word) {
    while (!word.empty() && is_digit(word.back())) word.remove_suffix(1);
    if (words::kParams.has(word)) return params = true;
    if (words::kOptimizer.has(word)) return optimizer = true;
    if (words::kEma.has(word)) return ema = true;
    if (words::kRng.has(word)) return rng = true;
    return word.empty() || words::kFillerOfWrapper.has(word);
  }
};

std::string_view last_word_of(std::string_view key) { return key.substr(key.rfind('_') + 1); }

}  // namespace

std::optional<Wrapper> as_wrapper(std::string_view key) {
  if (all_digits(key)) return std::nullopt;
  if (words::kBatchStats.has(key)) return Wrapper{Role::batch_stats};
  // Only a `state_dict` holds weights, and not a `config_dict` or a `scheduler_state_dict`.
  if (key.ends_with("dict") && (!key.ends_with("state_dict") || is_training_data(key))) return std::nullopt;

  const std::string lower = lowercase(key);
  WrapperWords found;
  std::size_t owner_start = key.size();
  std::size_t owner_end = 0;
  for (std::size_t start = 0, end = 0; start < key.size(); start = end + 1) {
    end = std::min(key.find('_', start), key.size());
    if (found.note(std::string_view(lower).substr(start, end - start))) continue;
    owner_start = std::min(owner_start, start);
    owner_end = end;
  }
  if (!found.rng && !found.optimizer && !found.ema && !found.params) return std::nullopt;
  if (contains(key, "/") || words::kNoWrapper.has(key) || words::kRunningStatistic.has(key)) return std::nullopt;
  const std::string_view owner = owner_end > 0 ? key.substr(owner_start, owner_end - owner_start) : "";
  if (found.rng) return Wrapper{Role::rng, owner};
  if (found.optimizer) return Wrapper{Role::optimizer, owner};
  return Wrapper{found.ema ? Role::ema : Role::param, owner};
}

bool is_optimizer_plumbing(std::string_view key) {
  return words::kOptimizerPlumbing.has(key) || words::kInnerOptimizer.has(key) || words::kMaybeInnerOptimizer.has(key);
}

bool is_counter(std::string_view key) { return words::kCounter.has(last_word_of(key)); }

bool is_random_key(std::string_view key) { return words::kRandomKey.has(last_word_of(key)); }

bool is_training_data(std::string_view key) {
  for (const std::string_view suffix : {"_state_dict", "_states", "_state"}) {
    if (key.ends_with(suffix)) key.remove_suffix(suffix.size());
  }
  return key.starts_with("replay_") || words::kTrainingData.has(last_word_of(key));
}

bool is_cache(std::string_view key) {
  const std::string_view first = key.substr(0, key.find('_'));
  // A `history_encoder` is a part of the model.
  return words::kCache.has(last_word_of(key)) || (first != "history" && words::kCache.has(first));
}

bool is_curve(std::string_view key) {
  const std::string_view last = last_word_of(key);
  return key == "log" || words::kCurve.has(words::kSplit.has(last) ? key.substr(0, key.find('_')) : last);
}

std::optional<Role> role_of_copy_word(std::string_view word) {
  if (words::kAverage.has(word)) return Role::ema;
  return words::kCopy.has(word) ? std::optional(Role::copy) : std::nullopt;
}

bool is_plain_item_name(std::string_view stem) {
  const std::optional<Wrapper> wrapper = as_wrapper(stem);
  return words::kContainer.has(stem) || model::kExportStem.has(stem) || (wrapper && wrapper->owner.empty()) ||
         words::kDefaultItem.has(stem) || words::kPlainItem.has(stem);
}

}  // namespace ckptdb::normalise
