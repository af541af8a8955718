#include "normalise/vocabulary.h"

#include <algorithm>
#include <string>

#include "util/text.h"

namespace ckptdb::normalise {
namespace {

using model::Role;

// What the words of a key say.
struct Words {
  bool params = false;
  bool optimizer = false;
  bool ema = false;
  bool rng = false;

  // Notes a word, and says whether it is one of a wrapper's.
  bool note(std::string_view word) {
    while (!word.empty() && is_digit(word.back())) word.remove_suffix(1);
    if (is_one_of(word, {"params", "parameters"})) return params = true;
    if (is_one_of(word, {"opt", "optim", "optimizer", "optimizers", "optimiser", "optax", "optstate"})) {
      return optimizer = true;
    }
    if (word == "ema") return ema = true;
    if (is_one_of(word, {"rng", "rngs", "prng", "prngkey"})) return rng = true;
    return is_one_of(word, {"", "state", "states", "model", "weights"});
  }
};

}  // namespace

std::optional<Wrapper> as_wrapper(std::string_view key) {
  if (is_one_of(key, {"batch_stats", "batch_statistics"})) return Wrapper{Role::batch_stats};
  if (contains(key, "/") || key == "params_axes" || is_running_statistic(key)) return std::nullopt;
  const std::string lower = lowercase(key);
  Words words;
  std::size_t owner_start = key.size();
  std::size_t owner_end = 0;
  for (std::size_t start = 0, end = 0; start < key.size(); start = end + 1) {
    end = std::min(key.find('_', start), key.size());
    if (words.note(std::string_view(lower).substr(start, end - start))) continue;
    owner_start = std::min(owner_start, start);
    owner_end = end;
  }
  const std::string_view owner = owner_end > 0 ? key.substr(owner_start, owner_end - owner_start) : "";
  if (words.rng) return Wrapper{Role::rng, owner};
  if (words.optimizer) return Wrapper{Role::optimizer, owner};
  if (words.ema) return Wrapper{Role::ema, owner};
  if (words.params) return Wrapper{Role::param, owner};
  return std::nullopt;
}

bool is_model(std::string_view key) { return is_one_of(key, {"model", "model_state", "weights", "model_weights"}); }

bool is_container(std::string_view key) {
  return is_model(key) || is_one_of(key, {"state", "train_state", "training_state", "trainstate", "variables"});
}

bool is_optimizer_plumbing(std::string_view key) {
  return all_digits(key) || key.starts_with("scale_by_") ||
         is_one_of(key, {"inner_state", "inner_states", "inner_opt_state", "base_optimizer_state", "opt_state", "state",
                         "fast_state", "adam", "adamw", "sgd", "muon", "lion", "adafactor"});
}

bool is_slot(std::string_view key) {
  return is_one_of(key, {"mu", "nu", "nu_max", "trace", "sum_of_squares", "v_row", "v_col", "acc_grads", "exp_avg",
                         "exp_avg_sq", "e_g", "e_x"});
}

bool is_counter(std::string_view key) {
  const std::string_view last_word = key.substr(key.rfind('_') + 1);
  return is_one_of(last_word, {"step", "steps", "epoch", "epochs", "iteration", "iter", "itr", "count", "timestep",
                               "timesteps", "updates"});
}

bool is_random_key(std::string_view key) { return is_one_of(key.substr(key.rfind('_') + 1), {"key", "keys"}); }

bool is_running_statistic(std::string_view key) {
  return key.ends_with("mean_ema") || key.ends_with("var_ema") ||
         is_one_of(key, {"running_mean", "running_var", "moving_mean", "moving_var", "moving_variance",
                         "num_batches_tracked"});
}

bool is_normalisation_layer(std::string_view key) {
  const std::string lower = lowercase(key);
  return lower.starts_with("bn") || contains(lower, "_bn") || contains(lower, "norm");
}

}  // namespace ckptdb::normalise
