#pragma once

#include <span>
#include <string_view>

// Samples, embeddings and statistics are saved in the same containers as models. These tell them apart by their words.
namespace ckptdb::formats {

// Whether a file is named as people name checkpoints: `model_100.pt`, `best.npz`, `params.pkl`.
bool names_weights(std::string_view file_name);

// Whether a key, which may hold several levels, has a word that only a model or its optimizer would have.
bool is_weight_key(std::string_view key);

// Whether a file's name or a key has a word that is usual for data, such as `image`, `labels` or `features`.
bool names_data(std::string_view name);

// Whether a file is named as one of a data set's many: with such a word, or by a number or a hash alone.
bool names_sample(std::string_view file_name);

// Whether a file with these flat keys holds a model. Its name decides where the keys say nothing, as `arr_0` does.
bool keys_show_model(std::string_view file_name, std::span<const std::string_view> keys);

}  // namespace ckptdb::formats
