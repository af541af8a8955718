#pragma once

#include <optional>
#include <string_view>

#include "model/role.h"

// What JAX libraries and their users call things. All that ckptdb guesses from a name is here.
namespace ckptdb::normalise {

// A key that gives its subtree a role, such as `params`, `ema_params1` or `actor_opt_state`.
struct Wrapper {
  model::Role role;
  std::string_view owner;  // What is left of the key: `actor`.
};

std::optional<Wrapper> as_wrapper(std::string_view key);

// `state`, `train_state`: groups wrappers, and says nothing itself.
bool is_container(std::string_view key);

// `model`: a wrapper in a training state, but a module in a model.
bool is_model(std::string_view key);

// `inner_state`, `0`: lies between an optimizer's root and its slots.
bool is_optimizer_plumbing(std::string_view key);

// `mu`, `trace`: holds a copy of the weights' tree, and is seldom anything else.
bool is_slot(std::string_view key);

bool is_counter(std::string_view key);
bool is_random_key(std::string_view key);

// `running_mean`, or Haiku's `batch_norm/~/mean_ema`.
bool is_running_statistic(std::string_view key);

// `bn1`, `BatchNorm_0`.
bool is_normalisation_layer(std::string_view key);

}  // namespace ckptdb::normalise
