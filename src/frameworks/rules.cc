#include "frameworks/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "decode/torch/archive.h"
#include "formats/json_file.h"
#include "formats/shard_names.h"
#include "formats/tensor_file.h"
#include "model/words.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::int64_t kLongestMarker = 4096;

void read_recorded_step(const model::KnownFile& row, Save& save) {
  const std::optional<std::string_view> name = save.top()->first_of(row.names);
  if (!name) return;
  const Result<json::Document> record = formats::read_json(save.top()->find(*name), limits::kSideJsonBytes);
  if (!record) return save.add_unread(record.error());
  if (const Amount step = record->root()[row.step_key].integer()) save.compare_step(*step, *name);
}

void apply_signs(Save& save) {
  if (save.top() == nullptr) return;
  for (const FoundSign& found : save.files().directories.front().signs) {
    const model::Sign& sign = *found.sign;
    if (sign.mark < model::Mark::model) continue;
    if (sign.standing != model::Standing::none) save.name_framework(found.framework->name, sign.standing, found.why());
    if (found.step) save.confirm_step(fmt::format("It is named as {} names its steps.", found.framework->name));
    if (!sign.commit.empty() && !save.top()->has(sign.commit)) {
      save.mark_unfinished(save.files().location, fmt::format("it has no {}, which is written last", sign.commit));
    }
    for (const model::KnownFile& row : found.framework->files) {
      if (!row.step_key.empty()) read_recorded_step(row, save);
    }
  }
}

void apply_roles(const Save& /*save*/, std::string_view location, model::ItemHints& hints) {
  for (const model::Framework& framework : model::frameworks()) {
    for (const model::KnownFile& row : framework.files) {
      if (row.role && row.names.has(name_of(location))) hints.role = row.role;
    }
  }
}

// A checkpoint that is a single file has no directory to show a sign, so its content names the framework.
void recognise_file(Save& save) {
  const std::vector<model::Item>& items = save.record().items;
  if (save.top() != nullptr || items.size() != 1) return;
  if (items[0].format == "msgpack")
    save.name_framework("flax", model::Standing::storage, "It is in Flax's own format.");
  if (items[0].format == "tensorflow")
    save.name_framework("tensorflow", model::Standing::storage, "It is in TensorFlow's own format.");
  const auto is_version = [](const model::Leaf& leaf) { return leaf.keys == R"(["pytorch-lightning_version"])"; };
  if (items[0].format == "torch" && items[0].tree && std::ranges::any_of(items[0].tree->leaves, is_version)) {
    save.name_framework(model::kLightning, model::Standing::trainer, "It records a pytorch-lightning_version.");
  }
}

// A loader does not need a pickle of settings, so one that does not parse is passed over.
void read_pickled_settings(const storage::File& file, Save& save) {
  if (!save.documents().are_wanted() || std::cmp_greater(file.size(), limits::kDocumentBytes)) return;
  Result<RangedReader> reader = formats::open_reader(file);
  pickle::Contents contents =
      reader ? torch::read_archive(*reader).contents : pickle::Contents{.error = reader.error()};
  if (contents.error && model::is_storage_fault(contents.error->cause)) {
    contents.error->location = file.location();
    save.health().add_optional(*contents.error);
  }
  if (auto settings = formats::redacted_json(contents.plain_values))
    save.documents().add(file.entry().name, std::move(*settings), file.location());
}

void read_known_files(Save& save) {
  apply_signs(save);
  if (save.top() == nullptr) return;
  for (const storage::Entry& file : save.top()->files()) {
    save.record().is_committed |= model::is_known_for(model::kCommit, file.name);
    if (model::is_known_for(model::kSettings, file.name)) read_pickled_settings(save.top()->handle(file), save);
    if (file.size < kLongestMarker && words::kUnfinishedMarker.has(lowercase(file.name)) &&
        !model::kMarkerBesideSave.has(file.name))
      save.mark_unfinished(save.files().location, fmt::format("it holds {}", escape_bytes(file.name)));
  }
}

// ZeRO-3 and FSDP leave such stand-ins for the weights that other ranks hold.
const model::Leaf* first_empty_weight(const model::Tree& tree) {
  const auto is_empty = [](const model::LeafType& type) { return type.shape == "[0]"; };
  if (std::ranges::none_of(tree.types, is_empty)) return nullptr;
  const auto found = std::ranges::find_if(tree.leaves, [&](const model::Leaf& leaf) {
    const std::string_view key = leaf.path.substr(leaf.path.find_last_of("./") + 1);
    return leaf.role == model::Role::param && is_empty(tree.type_of(leaf)) && key != "bias" &&
           words::kWeightOfLayer.has(key);
  });
  return found != tree.leaves.end() ? &*found : nullptr;
}

void report_empty_weights(Save& save) {
  std::vector<model::Item>& items = save.record().items;
  const bool has_ranks_files =
      std::ranges::any_of(items, [](const model::Item& item) { return model::kShardedWeights.has(item.name); });
  const auto report = [&](const std::string& location, std::string message) {
    if (has_ranks_files) return save.health().warn(model::Code::empty_weights, location, std::move(message));
    save.health().add(model::Code::empty_weights, location, std::move(message));
    const auto item = std::ranges::find(items, location, &model::Item::location);
    if (item != items.end()) item->status = model::Status::damaged;
  };
  for (const model::Item& item : items) {
    if (item.status != model::Status::complete || !item.tree) continue;
    if (const model::Leaf* leaf = first_empty_weight(*item.tree)) {
      report(item.location,
             fmt::format("The weight {} has the shape [0], so it was saved before its ranks gathered it.", leaf->path));
    } else if (item.tree->leaves.empty() && formats::is_pretrained_file(name_of(item.location))) {
      report(item.location, "The file holds no tensors.");
    }
  }
}

constexpr Rules kTableRules{.before_items = read_known_files,
                            .hint_item = apply_roles,
                            .recognise = recognise_file,
                            .after_items = report_empty_weights};

template <typename Function, typename... Arguments>
void run_stage(Function Rules::* stage, Arguments&&... arguments) {
  for (const Rules* rules : {&kTableRules, &kHuggingFaceRules, &kJaxRules, &kOrbaxRules, &kRankRules}) {
    if (rules->*stage != nullptr) (rules->*stage)(arguments...);
  }
}

}  // namespace

void before_items(Save& save) { run_stage(&Rules::before_items, save); }

void hint_item(const Save& save, std::string_view location, model::ItemHints& hints) {
  run_stage(&Rules::hint_item, save, location, hints);
}

void after_items(Save& save) {
  run_stage(&Rules::recognise, save);
  run_stage(&Rules::after_items, save);
  save.finish_report();
}

}  // namespace ckptdb::frameworks
