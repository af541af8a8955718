#pragma once

#include <span>
#include <string_view>

// Samples, embeddings and statistics are saved in the same containers as models. These tell them apart by their words.
namespace ckptdb::formats {

// Whether a name has a word that people give to checkpoints, as `model_100.pt`, `best.npz` and `epoch_3_logits.pt` do.
bool names_weights(std::string_view name);

// Whether it has such a word, and none that is usual for data.
bool is_named_for_weights(std::string_view file_name);

// Whether a file is named as one of a data set's many: with a word for data, or by a number or a hash alone.
bool names_sample(std::string_view file_name);

// Whether only a model or its optimizer would have this key. Its levels are joined with `.` or `/`.
bool proves_model(std::string_view key);

// Whether a file with these keys holds a model. An array that is known only by its position has an empty key.
bool keys_show_model(std::string_view file_name, std::span<const std::string_view> keys);

}  // namespace ckptdb::formats
