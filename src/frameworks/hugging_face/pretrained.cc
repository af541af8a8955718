#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/json_file.h"
#include "formats/shard_names.h"
#include "frameworks/hugging_face/hugging_face.h"
#include "model/problem_codes.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kModelConfig = "config.json";
constexpr std::string_view kAdapterConfig = "adapter_config.json";
constexpr std::string_view kPipelineIndex = "model_index.json";

bool is_unread_weights(const storage::Skipped& skipped) {
  return skipped.why != storage::Skipped::Why::excluded && skipped.why != storage::Skipped::Why::link_to_directory &&
         formats::is_pretrained_file(skipped.entry.name);
}

// A symlink to another model's file only gives that model a second name.
bool is_own_weights(const storage::Entry& file) {
  return formats::is_pretrained_file(file.name) &&
         !(file.is_link() && formats::is_pretrained_file(name_of(file.detail->link_target)));
}

bool is_pipeline(const storage::Directory& directory) {
  return !directory.subdirectories().empty() && directory.has(kPipelineIndex);
}

bool is_model_directory(const storage::Directory& directory) {
  static constexpr auto kSigns =
      std::to_array<std::string_view>({kModelConfig, kAdapterConfig, "model.safetensors.index.json",
                                       "pytorch_model.bin.index.json", "flax_model.msgpack.index.json"});
  if (directory.files().empty() && directory.skipped().empty()) return false;
  // `safetensors.torch.save_model` and the like write no config.
  if (directory.files().size() == 1 && directory.subdirectories().empty() &&
      is_own_weights(directory.files().front())) {
    return true;
  }
  return std::ranges::any_of(kSigns, [&](std::string_view name) { return directory.has(name); }) &&
         has_pretrained_file(directory);
}

bool has_weights_extension(const storage::Entry& file) {
  const std::string_view extension = std::string_view(file.name).substr(file.name.rfind('.') + 1);
  return file.name != "training_args.bin" &&
         is_one_of(extension, {"safetensors", "bin", "gguf", "pt", "pth", "ckpt", "msgpack", "npz", "eqx"});
}

// `models--ORG--NAME/snapshots/COMMIT`, unless only a tokenizer or a config was downloaded.
bool is_model_snapshot(const storage::Directory& directory) {
  const std::string_view snapshots = parent_of(directory.location());
  if (!snapshots.ends_with("/snapshots") || !name_of(parent_of(snapshots)).starts_with("models--")) return false;
  return !directory.subdirectories().empty() || has_pretrained_file(directory) ||
         std::ranges::any_of(directory.files(), has_weights_extension);
}

// Anyone may call a file `config.json`, so it has to say which library wrote it.
void name_library(storage::Directory& top, Save& save) {
  if (save.record().framework) return;
  if (is_pipeline(top)) return save.name_framework("diffusers");
  if (!is_model_directory(top)) return;
  if (top.has(kAdapterConfig)) return save.name_framework("peft");
  const Result<json::Document> config = formats::read_json(top.find(kModelConfig), limits::kSideJsonBytes);
  if (!config) {
    if (model::is_storage_fault(config.error().cause)) save.health().add_optional(config.error());
    return;
  }
  const auto [diffusers, transformers, type] =
      config->root().pick("_diffusers_version", "transformers_version", "model_type");
  if (diffusers.exists()) save.name_framework("diffusers");
  if (transformers.exists() || type.exists()) save.name_framework("transformers");
}

bool has_config_alone(const storage::Directory& component) {
  const auto is_side_file = [](const storage::Entry& file) {
    return file.name.ends_with(".json") && !formats::whole_of_index(file.name);
  };
  return component.has(kModelConfig) && component.skipped().empty() && component.subdirectories().empty() &&
         std::ranges::all_of(component.files(), is_side_file);
}

// The index gives each component as `[library, class]`, or as `[null, null]` if the pipeline does without it.
void check_components(storage::Directory& pipeline, Save& save) {
  constexpr std::size_t kMostReported = 10;
  const Result<json::Document> index = formats::read_json(pipeline.find(kPipelineIndex), limits::kSideJsonBytes);
  if (!index) return save.health().add(index.error());
  for (const auto& [name, value] : index->root().members()) {
    const json::Range<json::Value> pair = value.elements();
    if (name.starts_with('_') || pair.begin() == pair.end() || !(*pair.begin()).string()) continue;
    if (save.health().problems.size() >= kMostReported) return;
    const storage::Directory* component = pipeline.subdirectory(name);
    if (component != nullptr && has_config_alone(*component)) {
      save.health().add({Cause::missing, "The component has a config and no weights", component->location()});
    } else if (!pipeline.has(name)) {
      save.health().add(model::Code::item_removed, pipeline.location(),
                        fmt::format("The component '{}' is not there. The others can still be loaded.", name));
    }
  }
}

class Pretrained final : public Framework {
 public:
  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    if (is_model_snapshot(directory)) return Mark::save;
    return is_model_directory(directory) || is_pipeline(directory) ? Mark::model : Mark::none;
  }

  // Sentence Transformers lists its parts in `modules.json`, and numbers them, as in `2_Dense`.
  [[nodiscard]] bool is_component(const storage::Directory& model, const storage::Directory& below) const override {
    if (model.has("modules.json")) return is_digit(below.name().front()) && contains(below.name(), "_");
    return is_pipeline(model) && !is_pipeline(below) && !below.name().starts_with("checkpoint");
  }

  [[nodiscard]] std::span<const std::string_view> marker_files() const override {
    static constexpr std::array kMarkers = {kModelConfig, kPipelineIndex};
    return kMarkers;
  }

  // A tokenizer's files are large, and say nothing about the model's training.
  [[nodiscard]] bool is_own_file(std::string_view name) const override {
    return is_one_of(name, {"tokenizer.json", "tokenizer_config.json", "vocab.json", "added_tokens.json",
                            "special_tokens_map.json", "tekken.json"});
  }

  void read_commit(Save& save) const override {
    if (save.files().top == nullptr) return;
    name_library(*save.files().top, save);
    for (storage::Directory* directory : save.files().plain_directories) {
      if (is_pipeline(*directory)) check_components(*directory, save);
      for (const storage::Skipped& skipped : directory->skipped()) {
        if (is_unread_weights(skipped)) save.add_unread(directory->find(skipped.entry.name).error());
      }
    }
  }
};

}  // namespace

bool has_pretrained_file(const storage::Directory& directory) {
  return std::ranges::any_of(directory.files(), is_own_weights) ||
         std::ranges::any_of(directory.skipped(), is_unread_weights);
}

const Framework& pretrained() {
  static const Pretrained framework;
  return framework;
}

}  // namespace ckptdb::frameworks
