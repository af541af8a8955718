#include "normalise/vocabulary.h"

#include <algorithm>
#include <array>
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
    if (is_one_of(word, {"params", "parameters", "dict", "trainable"})) return params = true;
    if (is_one_of(word, {"opt", "optim", "optimizer", "optimizers", "optimiser", "optax", "optstate"})) {
      return optimizer = true;
    }
    if (word == "ema") return ema = true;
    if (is_one_of(word, {"rng", "rngs", "prng", "prngkey"})) return rng = true;
    return is_one_of(word, {"", "state", "states", "model", "weights", "variables"});
  }
};

}  // namespace

std::optional<Wrapper> as_wrapper(std::string_view key) {
  if (is_one_of(key, {"batch_stats", "batch_statistics"})) return Wrapper{Role::batch_stats};
  if (contains(key, "/") || is_one_of(key, {"params_axes", "non_trainable_variables"}) || is_running_statistic(key))
    return std::nullopt;
  if (key.ends_with("hyper_parameters")) return std::nullopt;
  // Only a `state_dict` holds weights, and not a `config_dict` or a `scheduler_state_dict`.
  if (key.ends_with("dict") && (!key.ends_with("state_dict") || is_training_data(key))) return std::nullopt;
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

// PyTorch's tutorial on distributed checkpoints keeps the whole state under `app`.
bool is_container(std::string_view key) {
  return is_model(key) || is_one_of(key, {"app", "state", "train_state", "training_state", "trainstate", "variables",
                                          "non_trainable_variables"});
}

bool wraps_optimizer(std::string_view key) {
  return is_one_of(key, {"inner_states", "inner_opt_state", "base_optimizer_state"});
}

bool may_wrap_optimizer(std::string_view key) { return is_one_of(key, {"inner_state", "fast_state"}); }

bool is_optimizer_plumbing(std::string_view key) {
  return all_digits(key) || key.starts_with("scale_by_") || wraps_optimizer(key) || may_wrap_optimizer(key) ||
         is_one_of(key, {"opt_state", "state", "adam", "adamw", "sgd", "muon", "lion", "adafactor"});
}

bool is_slot(std::string_view key) {
  return is_one_of(key, {"mu", "nu", "nu_max", "trace", "sum_of_squares", "v_row", "v_col", "acc_grads", "exp_avg",
                         "exp_avg_sq", "e_g", "e_x", "momentum_buffer", "max_exp_avg_sq", "square_avg"});
}

bool is_counter(std::string_view key) {
  const std::string_view last_word = key.substr(key.rfind('_') + 1);
  return is_one_of(last_word, {"step", "steps", "epoch", "epochs", "iteration", "iter", "itr", "count", "timestep",
                               "timesteps", "updates", "seen"});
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

bool is_module_wrapper(std::string_view key) {
  return is_one_of(key, {"module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"});
}

bool is_weight_key(std::string_view key) {
  return key.starts_with("lora_") || key.starts_with("w_") || key.ends_with("weight") || key.ends_with("embedding") ||
         is_one_of(key, {"kernel", "bias", "scale", "w", "b", "W", "weights", "embeddings", "gamma", "beta"});
}

bool is_buffer(std::string_view key) {
  return key.ends_with("_mask") || key.ends_with("_ids") || key.ends_with("_cached") || key.starts_with("cached_") ||
         key.ends_with("amax_history") ||
         is_one_of(key, {"mask", "masked_bias", "cache_index", "inv_freq", "freqs_cis", "relative_position_index",
                         "k_cache", "v_cache", "n_averaged", "causal", "min_val", "max_val", "final_logits_bias"});
}

bool is_training_data(std::string_view key) {
  for (const std::string_view suffix : {"_state_dict", "_states", "_state"}) {
    if (key.ends_with(suffix)) key.remove_suffix(suffix.size());
  }
  return key.starts_with("replay_") ||
         is_one_of(key.substr(key.rfind('_') + 1),
                   {"buffer", "replay", "dataset", "dataloader", "iterator", "scheduler", "schedulers", "scaler",
                    "history", "losses", "metrics", "callbacks", "cache", "experience", "transitions", "rollouts",
                    "trajectories", "env"});
}

std::optional<Role> role_of_copy_word(std::string_view word) {
  if (is_one_of(word, {"avg", "average", "averaged", "polyak", "swa", "shadow"})) return Role::ema;
  const bool is_copy = is_one_of(word, {"target", "best", "slow", "old", "prev", "previous", "init", "initial", "ref",
                                        "reference", "teacher", "backup"});
  return is_copy ? std::optional(Role::copy) : std::nullopt;
}

std::span<const std::string_view> words_for_original() {
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"", "online", "fast", "student", "context", "current", "main", "local", "policy", "q", "model", "network"});
  return kWords;
}

bool is_stack(std::string_view key) {
  return key.ends_with("layers") || key.starts_with("scan") || key.starts_with("Scan") ||
         is_one_of(key, {"blocks", "stacked", "repeat", "encoderblock", "decoderblock"});
}

bool is_layer_word(std::string_view stem) {
  const std::string lower = lowercase(stem);
  const auto ends_with = [&](std::string_view word) { return lower.ends_with(word); };
  return lower == "h" ||
         std::ranges::any_of(std::array{"layer", "layers", "block", "blocks", "dense", "linear", "conv"}, ends_with);
}

bool is_plain_item_name(std::string_view stem) {
  const std::optional<Wrapper> wrapper = as_wrapper(stem);
  return is_container(stem) || is_export_name(stem) || (wrapper && wrapper->owner.empty()) ||
         is_one_of(stem, {"default", "items", "pytree", "checkpoint", "export"});
}

bool is_export_name(std::string_view stem) {
  return is_one_of(stem, {"model", "pytorch_model", "flax_model", "diffusion_pytorch_model", "diffusion_flax_model"});
}

}  // namespace ckptdb::normalise
