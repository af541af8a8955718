#include "formats/weight_names.h"

#include <algorithm>
#include <string>
#include <vector>

#include "util/text.h"

namespace ckptdb::formats {
namespace {

// The runs of letters, in lower case. A capital after a small letter starts a word.
std::vector<std::string> words_in(std::string_view text) {
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  std::vector<std::string> words;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at;
    while (end < text.size() && is_capital(text[end])) ++end;
    while (end < text.size() && is_small(text[end])) ++end;
    if (end > at) words.push_back(lowercase(text.substr(at, end - at)));
    at = std::max(end, at + 1);
  }
  return words;
}

bool has_word(const std::vector<std::string>& words, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(words, [&](std::string_view word) { return is_one_of(word, choices); });
}

bool names_model(const std::vector<std::string>& words) {
  return has_word(words, {"model", "checkpoint", "ckpt", "weights", "params", "ema", "optimizer", "optim", "adapter",
                          "lora", "policy"});
}

bool names_layer(std::string_view key) {
  return has_word(words_in(key), {"layer", "layers", "blocks", "blk", "dense", "linear", "conv", "fc", "mlp", "proj",
                                  "attn", "attention", "norm", "layernorm", "encoder", "decoder"});
}

}  // namespace

bool names_weights(std::string_view file_name) {
  const std::vector<std::string> words = words_in(file_name);
  return names_model(words) || has_word(words, {"best", "last", "latest", "final", "epoch"});
}

bool is_weight_key(std::string_view key) {
  const std::vector<std::string> words = words_in(key);
  if (words.empty()) return false;
  // A data set may have a `weight` for each sample, but not as the last of several levels.
  const bool is_nested = key.find_first_of("./") != std::string_view::npos;
  const bool is_numbered = words.size() == 1 && is_digit(key.back());
  if (is_nested && is_one_of(words.back(), {"weight", "weights", "w", "b", "scale", "gamma", "beta", "embedding"})) {
    return true;
  }
  return (is_numbered && is_one_of(words.front(), {"w", "weight", "weights"})) || contains(key, "exp_avg") ||
         contains(key, "opt_state") || contains(key, "state_dict") || contains(key, "running_mean") ||
         has_word(words, {"bias", "biases", "kernel", "params", "qweight", "lora", "optimizer"});
}

bool names_data(std::string_view name) {
  const auto is_data_word = [](std::string_view word) {
    if (is_one_of(word, {"obs", "ids", "feats", "stats", "loss", "losses", "embeddings"})) return true;
    if (word.ends_with('s')) word.remove_suffix(1);
    return is_one_of(word,
                     {"image",   "img",         "label",      "target", "sample", "feature", "latent",  "activation",
                      "logit",   "pred",        "prediction", "input",  "output", "result",  "metric",  "history",
                      "episode", "observation", "action",     "reward", "token",  "data",    "dataset", "score"});
  };
  return std::ranges::any_of(words_in(name), is_data_word);
}

bool names_sample(std::string_view file_name) {
  if (names_weights(file_name)) return false;
  const std::string_view stem = file_name.substr(0, file_name.find('.'));
  return names_data(stem) || stem.find_first_not_of("0123456789abcdef-_") == std::string_view::npos;
}

bool keys_show_model(std::string_view file_name, std::span<const std::string_view> keys) {
  constexpr std::size_t kMostKeysAsked = 32;
  const bool is_named_as_data = names_data(file_name);
  std::size_t weights = 0;
  std::size_t data = 0;
  for (std::size_t i = 0; i < keys.size(); i += keys.size() / kMostKeysAsked + 1) {
    // Activations are saved under the names of their layers.
    const bool is_weight = is_weight_key(keys[i]) || (!is_named_as_data && names_layer(keys[i]));
    weights += is_weight ? 1 : 0;
    data += !is_weight && names_data(keys[i]) ? 1 : 0;
  }
  if (weights > 0 || data > 0) return weights > data;
  // Words such as `epoch` and `best` are given to results too.
  return !keys.empty() && !is_named_as_data && names_model(words_in(file_name));
}

}  // namespace ckptdb::formats
