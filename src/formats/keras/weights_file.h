#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "decode/hdf5/objects.h"
#include "decode/zip/directory.h"
#include "formats/tensor_file.h"

// The two containers of Keras's weights: an HDF5 file, and a zip around one. A file's name does not say which it is.
namespace ckptdb::keras {

// A deflated member has to be held in memory to be listed.
constexpr std::int64_t kMostInflatedBytes = std::int64_t{32} << 20;

// The attribute in which a legacy file describes its whole model.
constexpr std::string_view kModelConfig = "model_config";

struct WeightsFile {
  hdf5::Objects objects;
  std::optional<zip::Member> member;    // The HDF5 file, if it lies in a zip.
  std::int64_t member_offset = 0;       // Where that member's packed bytes start.
  std::optional<std::string> metadata;  // Redacted JSON.
  std::optional<Error> damage;          // What is wrong, although every object could be listed.
  std::optional<RangedReader> reader;   // The datasets' offsets are for this reader.

  [[nodiscard]] bool has_config() const { return member || objects.at("").attributes.contains(kModelConfig); }
  [[nodiscard]] bool is_deflated() const { return member && member->method != zip::Method::stored; }
};

Result<WeightsFile> list_weights(RangedReader file);

// The same, and its errors name the file.
Result<WeightsFile> open_weights(const storage::File& file);

// Whether only Keras gives a file such a name.
bool has_own_extension(std::string_view name);

// A formats::ContentJudge. It reads only the top of an HDF5 file, so a data set of any size is cheap to turn down.
Result<bool> holds_model(RangedReader& file, std::string_view name);

// Whether a file holds the later layers of a model and not the model's own group, as every shard but the first does.
Result<bool> is_later_shard(RangedReader& file, std::string_view name);

// Keras 3 keeps each layer's variables in a group of this name. So does Keras 2 in a `.keras` or a `.weights.h5`.
constexpr std::string_view kVariables = "vars";

// The legacy layout lists names in these attributes, or in numbered ones such as `layer_names0` if they are many.
constexpr std::string_view kLayerNames = "layer_names";
constexpr std::string_view kWeightNames = "weight_names";
constexpr std::string_view kModelWeights = "model_weights";

bool has_list(const hdf5::Object& group, std::string_view list);

}  // namespace ckptdb::keras
