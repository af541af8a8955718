#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "model/role.h"

// What libraries and their users call things. All that ckptdb guesses from the name of a key or an item is here.
namespace ckptdb::normalise {

// A key that gives its subtree a role, such as `params`, `state_dict`, `ema_params1` or `actor_opt_state`.
struct Wrapper {
  model::Role role;
  std::string_view owner;  // What is left of the key, such as `actor`.
};

std::optional<Wrapper> as_wrapper(std::string_view key);

// A key such as `state` or `train_state` groups wrappers, and says nothing itself.
bool is_container(std::string_view key);

// A key such as `model` is a wrapper in a training state, but a module in a model.
bool is_model(std::string_view key);

// PyTorch puts a key such as `module` or `_orig_mod` around a model that is parallel or compiled.
bool is_module_wrapper(std::string_view key);

// Optax keeps one optimizer inside another under a key such as `inner_opt_state`, which nothing else uses.
bool wraps_optimizer(std::string_view key);

// A key such as `inner_state` does the same, but a model may have it too.
bool may_wrap_optimizer(std::string_view key);

// A key such as `inner_state` or `0` lies between an optimizer's root and its slots.
bool is_optimizer_plumbing(std::string_view key);

// A key such as `mu` or `trace` holds a mirror of the weights, and is seldom anything else.
bool is_slot(std::string_view key);

bool is_counter(std::string_view key);
bool is_random_key(std::string_view key);

// A key such as `running_mean`, or Haiku's `batch_norm/~/mean_ema`.
bool is_running_statistic(std::string_view key);

// A key such as `bn1` or `BatchNorm_0`.
bool is_normalisation_layer(std::string_view key);

// The last key of a weight, such as `kernel`, `bias` or `lora_a`.
bool is_weight_key(std::string_view key);

// The last key of a tensor that a model keeps and does not train, such as `position_ids` or `causal_mask`.
bool is_buffer(std::string_view key);

// A part of a training state that holds no weights, such as `replay_buffer` or `lr_scheduler`.
bool is_training_data(std::string_view key);

// The role of a mirror of the weights whose name has this word: `copy` for `target`, and `ema` for `avg`.
std::optional<model::Role> role_of_copy_word(std::string_view word);

// What the original may have in the place of that word, such as `online`. The first is no word at all.
std::span<const std::string_view> words_for_original();

// A key such as `layers` or `stacked`, with no number, holds the weights of all layers on one axis.
bool is_stack(std::string_view key);

// A numbered key such as `block_3` or `Dense_0` is a layer of its own, even directly under `layers`.
bool is_layer_word(std::string_view stem);

// An item's name such as `params` or `train_state`, which does not say which model it holds.
bool is_plain_item_name(std::string_view stem);

// The name that Hugging Face's libraries give to a model's file in one format or another, such as `pytorch_model`.
bool is_export_name(std::string_view stem);

}  // namespace ckptdb::normalise
