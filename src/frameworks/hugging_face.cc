// The steps of the Transformers Trainer, and what `save_pretrained` writes in Transformers, PEFT and Diffusers.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "decode/json/secrets.h"
#include "formats/json_file.h"
#include "formats/shard_names.h"
#include "frameworks/rules.h"
#include "model/words.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

using model::kAdapterConfig;
using model::kModelConfig;
using model::kTrainerState;

// The log has an entry for the training loss and another for each evaluation.
void add_metrics_of_step(json::Value log, std::int64_t step, model::Checkpoint& checkpoint) {
  std::map<std::string, double> by_name;
  for (const json::Value entry : log.elements()) {
    if (entry["step"].integer() != step) continue;
    for (const auto& [name, value] : entry.members()) {
      const std::optional<double> number = value.number();
      if (number && name != "step" && by_name.size() < limits::kMetrics) by_name[json::redact_name(name)] = *number;
    }
  }
  // The Trainer logs a loss of NaN as 0, and only the gradient's norm gives it away.
  const auto loss = by_name.find("loss");
  if (loss != by_name.end() && loss->second == 0 && by_name.contains("grad_norm") && std::isnan(by_name["grad_norm"]))
    loss->second = NAN;
  for (const auto& [name, value] : by_name) checkpoint.metrics.push_back({name, value});
}

// The log grows with every step, and each checkpoint repeats all of it.
std::string state_without_log(json::Value state) {
  std::string text;
  for (const auto& [name, value] : json::sorted_members(state)) {
    if (name == "log_history") continue;
    if (!text.empty()) text += ',';
    append_json_string(text, name);
    text += ':' + json::to_canonical(value);
  }
  return formats::redacted_json("{" + text + "}").value_or("{}");
}

void read_trainer_state(storage::Directory& step, Save& save) {
  const Result<storage::File> file = step.find(kTrainerState);
  const Result<json::Document> state = formats::read_json(file, limits::kTreeJsonBytes);
  // The Trainer cannot resume without this file, so an error affects the status.
  if (!state) return save.health().add(state.error());
  if (const Amount recorded = state->root()["global_step"].integer()) {
    save.compare_step(*recorded, kTrainerState);
    add_metrics_of_step(state->root()["log_history"], *recorded, save.record());
  }
  save.add_record(std::string(kTrainerState), state_without_log(state->root()), file->location());
}

void read_trainer_step(Save& save) {
  if (save.sign_of(model::kTrainer) == nullptr || save.is_unfinished(save.files().location)) return;
  if (save.top()->has(kTrainerState)) return read_trainer_state(*save.top(), save);
  save.health().add(model::Code::no_commit_file, save.top()->location(),
                    "It has no trainer_state.json, which the Trainer writes last and needs to resume.");
}

// The Trainer never saves an optimizer without weights, so a step that has only the optimizer is damaged.
void require_weights(Save& save) {
  const storage::Directory* top = save.top();
  if (save.sign_of(model::kTrainer) == nullptr || !top->has(kTrainerState) || !top->has(model::kTrainerOptimizer))
    return;
  const auto may_have_weights = [](const model::Item& item) {
    return !item.tree || item.tree->is_partial || formats::is_pretrained_file(item.name) ||
           item.tree->totals[model::index_of(model::Role::param)].tensor_count > 0 ||
           model::kShardedWeights.has(item.name);
  };
  // What a scan leaves out may be the weights, or the directory in which DeepSpeed or FSDP keeps them.
  const auto may_hide_weights = [](const storage::Skipped& one) {
    return Names("global_step# *model*").has(one.entry.name);
  };
  if (!save.unread().empty() || save.is_unfinished(top->location()) ||
      std::ranges::any_of(save.record().items, may_have_weights) || top->first_of(model::kPretrainedFile) ||
      std::ranges::any_of(top->skipped(), may_hide_weights)) {
    return;
  }
  save.health().add({Cause::missing, "The step has no weights", top->location()});
}

// Anyone may call a file `config.json`, so the file has to say which library wrote it.
void name_library(Save& save) {
  if (save.top() == nullptr || save.record().framework.rank() >= model::Standing::model_library) return;
  const auto is_pretrained = [](const FoundSign& one) { return one.sign->pretrained != model::Pretrained::no; };
  if (!save.top()->has(kModelConfig) || std::ranges::none_of(save.files().directories.front().signs, is_pretrained))
    return;
  const Result<json::Document> config = formats::read_json(save.top()->find(kModelConfig), limits::kSideJsonBytes);
  if (!config) {
    if (model::is_storage_fault(config.error().cause)) save.health().add_optional(config.error());
    return;
  }
  const auto [diffusers, transformers, type] =
      config->root().pick("_diffusers_version", "transformers_version", "model_type");
  if (diffusers.exists()) {
    save.name_framework(model::kDiffusers, model::Standing::model_library, "Its config.json has a _diffusers_version.");
  } else if (transformers.exists() || type.exists()) {
    save.name_framework(model::kTrainer, model::Standing::model_library,
                        "Its config.json has a transformers_version or a model_type.");
  }
}

bool has_config_alone(const storage::Directory& component) {
  return component.has(kModelConfig) && !component.first_of(words::kWeightsFile) &&
         !component.first_of(model::kConfigOfNoModel) && std::ranges::none_of(component.skipped(), [](const auto& one) {
           return words::kWeightsFile.has(one.entry.name);
         });
}

// `model_index.json` gives each component as `[library, class]`, or as `[null, null]` if the pipeline does without it.
void check_components(storage::Directory& pipeline, Save& save) {
  constexpr std::size_t kMostReported = 10;
  const Result<json::Document> index = formats::read_json(pipeline.find(model::kPipelineIndex), limits::kSideJsonBytes);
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

// The adapter's base must be known even where documents are not wanted.
void read_adapter_config(storage::Directory& directory, Save& save) {
  if (save.documents().are_wanted() && &directory == save.top()) return;
  const Result<json::Document> config = formats::read_json(directory.find(kAdapterConfig), limits::kDocumentBytes);
  if (!config && model::is_storage_fault(config.error().cause)) save.health().add_optional(config.error());
  if (config)
    save.add_record(save.name_within(directory.location(), kAdapterConfig), json::to_redacted(config->root()),
                    child_of(directory.location(), kAdapterConfig));
}

void read_hugging_face_files(Save& save) {
  read_trainer_step(save);
  for (const SaveDirectory& directory : save.files().directories) {
    if (!directory.is_plain) continue;
    if (directory.sign_of(model::kDiffusers) != nullptr) check_components(*directory.listing, save);
    if (directory.sign_of(model::kPeft) != nullptr) read_adapter_config(*directory.listing, save);
    for (const storage::Skipped& skipped : directory.listing->skipped()) {
      if (is_unread_weights(skipped)) save.add_unread(directory.listing->find(skipped.entry.name).error());
    }
  }
}

}  // namespace

const Rules kHuggingFaceRules{
    .before_items = read_hugging_face_files, .recognise = name_library, .after_items = require_weights};

}  // namespace ckptdb::frameworks
