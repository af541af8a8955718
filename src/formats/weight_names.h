#pragma once

#include <string_view>

// Samples, embeddings and statistics are saved in the same containers as models. These tell them apart by their words.
namespace ckptdb::formats {

// Whether a file is named as people name checkpoints: `model_100.pt`, `best.npz`, `params.pkl`.
bool names_weights(std::string_view file_name);

// Whether a key, which may hold several levels, has a word that only a model or its optimizer would have.
bool is_weight_key(std::string_view key);

// Whether a file's name or a key has a word that is usual for data, such as `image`, `labels` or `features`.
bool names_data(std::string_view name);

}  // namespace ckptdb::formats
