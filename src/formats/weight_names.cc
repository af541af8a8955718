#include "formats/weight_names.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "util/text.h"

namespace ckptdb::formats {
namespace {

using Words = std::vector<std::string>;

// The runs of letters, in lower case. A capital after a small letter starts a word.
Words words_in(std::string_view text) {
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  Words words;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at;
    while (end < text.size() && is_capital(text[end])) ++end;
    while (end < text.size() && is_small(text[end])) ++end;
    if (end > at) words.push_back(lowercase(text.substr(at, end - at)));
    at = std::max(end, at + 1);
  }
  return words;
}

bool has_word(const Words& words, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(words, [&](std::string_view word) { return is_one_of(word, choices); });
}

bool has_model_word(const Words& words) {
  return has_word(words, {"model", "checkpoint", "ckpt", "weights", "params", "ema", "optimizer", "optim", "adapter",
                          "lora", "policy"});
}

bool names_chosen_step(std::string_view word) { return is_one_of(word, {"best", "last", "latest", "final"}); }

bool has_layer_word(const Words& words) {
  return has_word(words, {"layer", "layers", "blocks", "blk", "dense", "linear", "conv", "fc", "mlp", "proj", "attn",
                          "attention", "norm", "layernorm", "encoder", "decoder"});
}

bool has_data_word(const Words& words) {
  return std::ranges::any_of(words, [](std::string_view word) {
    if (is_one_of(word, {"obs", "ids", "feats", "stats", "loss", "losses", "embeddings"})) return true;
    if (word.ends_with('s')) word.remove_suffix(1);
    return is_one_of(word,
                     {"image",   "img",         "label",      "target", "sample", "feature", "latent",  "activation",
                      "logit",   "pred",        "prediction", "input",  "output", "result",  "metric",  "history",
                      "episode", "observation", "action",     "reward", "token",  "data",    "dataset", "score"});
  });
}

// `weight`, `W1`, `b_enc` and `output_bias`, but not the `sample_weight` of a data set.
bool is_named_like_weight(const Words& words) {
  const auto is_weight_word = [](std::string_view word) {
    return is_one_of(word, {"w", "b", "weight", "weights", "bias", "biases", "kernel"});
  };
  return !words.empty() && (is_weight_word(words.front()) || is_weight_word(words.back())) &&
         !has_word(words, {"sample", "class", "edge", "loss"});
}

struct SplitKey {
  std::string_view above;  // All levels but the last.
  std::string_view last;
};

SplitKey split_key(std::string_view key) {
  const std::size_t end = key.find_last_of("./");
  return end == std::string_view::npos ? SplitKey{"", key} : SplitKey{key.substr(0, end), key.substr(end + 1)};
}

// What one key suggests, where it proves nothing.
enum class Sign : std::uint8_t { weight, data, unnamed, none };

Sign sign_of(std::string_view key) {
  if (key.empty() || (key.starts_with("arr_") && all_digits(key.substr(4)))) return Sign::unnamed;
  const auto [above, last] = split_key(key);
  const Words words = words_in(last);
  if (is_named_like_weight(words) || key == "params") return Sign::weight;
  if (last.ends_with("_embedding")) return Sign::none;
  if (has_data_word(words_in(key))) return Sign::data;
  // Activations are saved under the names of their layers, as in `layers.0.mlp`.
  return !words.empty() && !has_layer_word(words) && has_layer_word(words_in(above)) ? Sign::weight : Sign::none;
}

}  // namespace

bool names_weights(std::string_view name) {
  const Words words = words_in(name);
  return has_model_word(words) || has_word(words, {"epoch"}) || std::ranges::any_of(words, names_chosen_step);
}

bool is_named_for_weights(std::string_view file_name) {
  return names_weights(file_name) && !has_data_word(words_in(file_name));
}

bool names_sample(std::string_view file_name) {
  if (names_weights(file_name)) return false;
  const std::string_view stem = file_name.substr(0, file_name.find('.'));
  return has_data_word(words_in(stem)) || stem.find_first_not_of("0123456789abcdef-_") == std::string_view::npos;
}

bool proves_model(std::string_view key) {
  const auto [above, last] = split_key(key);
  // A data set may have a `weight` for each sample, but not as the last of several levels.
  if (!above.empty() && (is_one_of(last, {"weight", "bias", "kernel"}) || last.starts_with("weight_"))) return true;
  constexpr std::array kParts = {"exp_avg", "opt_state", "state_dict",      "running_mean",
                                 "qweight", "lora_",     "parametrizations"};
  if (std::ranges::any_of(kParts, [&](std::string_view part) { return contains(key, part); })) return true;
  const Words outer = words_in(above);
  // A simulation has `params` too, but they are seldom nested.
  if (has_word(outer, {"optimizer"}) || has_word(words_in(split_key(above).above), {"params"})) return true;
  return (above == "params" || has_layer_word(outer)) &&
         (is_named_like_weight(words_in(last)) || is_one_of(last, {"scale", "gamma", "beta", "embedding"}));
}

bool keys_show_model(std::string_view file_name, std::span<const std::string_view> keys) {
  constexpr std::size_t kMostKeysAsked = 512;
  std::vector<Sign> signs;
  for (std::size_t i = 0; i < keys.size(); i += keys.size() / kMostKeysAsked + 1) {
    if (proves_model(keys[i])) return true;
    signs.push_back(sign_of(keys[i]));
  }
  const std::int64_t all = std::ssize(signs);
  const std::int64_t weights = std::ranges::count(signs, Sign::weight);
  const std::int64_t data = std::ranges::count(signs, Sign::data);
  const Words name = words_in(file_name);
  if (all == 0 || has_data_word(name)) return false;
  if (2 * weights > all) return true;
  if (has_model_word(name)) return weights > 0 || 2 * data <= all;
  // Results are named so too, as in `final_curves` and `epoch_3`.
  const Words stem = words_in(file_name.substr(0, file_name.rfind('.')));
  return stem.size() == 1 && names_chosen_step(stem.front()) && std::ranges::count(signs, Sign::unnamed) == all;
}

}  // namespace ckptdb::formats
