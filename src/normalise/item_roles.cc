#include "normalise/item_roles.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/text.h"

namespace ckptdb::normalise {
namespace {

using model::Item;
using model::Role;

// Comparing items is quadratic, and a checkpoint with more than this many models is a collection.
constexpr std::size_t kMostModels = 64;

const model::RoleTotal& total_of(const Item& item, Role role) { return item.tree->totals[model::index_of(role)]; }

std::string_view directory_of(const Item& item) {
  return std::string_view(item.name).substr(0, item.name.rfind('/') + 1);
}

// `unet/model.fp16.safetensors` and `model-00001-of-00002.bin` both give `model`.
std::string_view stem_of(const Item& item) {
  const std::string_view name = std::string_view(item.name).substr(directory_of(item).size());
  return name.substr(0, std::min(name.find('.'), name.find("-0000")));
}

// The role that an item's name implies, such as `copy` for `best_model` and `target_critic`.
std::optional<Role> copy_role_of(const Item& item) {
  for (const std::string_view word : split(stem_of(item), '_')) {
    if (const auto role = role_of_copy_word(word)) return role;
  }
  return std::nullopt;
}

bool has_weight_names(const model::Tree& tree) {
  return std::ranges::any_of(tree.leaves, [](const model::Leaf& leaf) {
    const std::string_view name = leaf.name.value_or("");
    return leaf.role == Role::param && words::kWeight.has(name.substr(name.rfind('/') + 1));
  });
}

// Whether an item was converted for inference, so that its names and its size may differ from the model's.
bool is_export(const Item& item) {
  return words::kExportExtension.has(std::string_view(item.name).substr(item.name.rfind('.') + 1));
}

// An item's path without its extension, its shard and its precision: `Q4_K_M/Tiny-Q4_K_M.gguf` gives `tiny`.
std::string model_name_of(const Item& item) {
  const std::size_t dot = item.name.rfind('.');
  const bool has_extension = dot != std::string::npos && words::kWeightsFile.has(item.name);
  std::string name =
      lowercase(item.name.substr(0, std::min(has_extension ? dot : item.name.size(), item.name.find("-00001-of-"))));
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '.' || c == '/'; }, '_');
  std::vector<std::string_view> kept;
  bool is_precision = false;
  for (const std::string_view part : split(name, '_')) {
    is_precision = words::kPrecision.has(part) || (item.format == "gguf" && words::kPrecisionOfGguf.has(part)) ||
                   (is_precision && words::kGradeOfPrecision.has(part));
    if (!is_precision && !(is_export(item) && words::kVariantOfExport.has(part))) kept.push_back(part);
  }
  return joined(kept, "_");
}

// A conversion may add a small table or drop one, as GGUF adds `rope_freqs`.
bool are_about_as_large(const Item& a, const Item& b) {
  constexpr std::int64_t kPartsPerDifference = 1000;
  const Amount first = total_of(a, Role::param).elements;
  const Amount second = total_of(b, Role::param).elements;
  return first && second && std::abs(*first - *second) <= *first / kPartsPerDifference;
}

// Whether `item` is a Hugging Face export's model in another library's form, with other keys and perhaps in slices.
bool is_other_form_of(const Item& item, const Item& exported) {
  if (!model::kExportStem.has(stem_of(exported)) || !item.name.starts_with(directory_of(exported))) return false;
  return model::kOriginalRelease.has(std::string_view(item.name).substr(directory_of(exported).size())) ||
         (item.format == "gguf" && are_about_as_large(item, exported));
}

// An export may hold only a part of the model, or repeat some weights. A far smaller item is not its source.
bool is_export_of(const Item& item, const Item& original) {
  if (is_export(original)) return model_name_of(item) == model_name_of(original);
  return total_of(item, Role::param).min_elements / 4 <= total_of(original, Role::param).min_elements;
}

bool repeats(const Item& item, const Item& original) {
  if (is_export(item) && is_export_of(item, original)) return true;
  if (is_other_form_of(item, original) || is_other_form_of(/*item=*/original, /*exported=*/item)) return true;
  if (are_about_as_large(item, original) && model_name_of(item) == model_name_of(original)) return true;
  if (directory_of(item) != directory_of(original)) return false;
  const std::string_view stem = stem_of(item);
  // Exports differ in names and in which tied weights they keep, so two Hugging Face file names are enough.
  if (model::kExportStem.has(stem) && model::kExportStem.has(stem_of(original))) return true;
  const bool is_plain = is_plain_item_name(stem) && is_plain_item_name(stem_of(original));
  const Amount count = total_of(item, Role::param).elements;
  if (item.format != original.format && (is_plain || stem == stem_of(original))) {
    return count && count == total_of(original, Role::param).elements;
  }
  return item.tree->param_shapes && item.tree->param_shapes == original.tree->param_shapes &&
         (is_plain || stem == stem_of(original) || copy_role_of(item));
}

// Trees are shared between checkpoints, so the item gets a new tree.
void give_weights_role(Item& item, Role role) {
  auto tree = std::make_shared<model::Tree>(model::Tree::sharing_text_of(item.tree));
  for (model::Leaf& leaf : tree->leaves) {
    if (leaf.role != Role::param) continue;
    leaf.role = role;
    if (role == Role::other) leaf = {.keys = leaf.keys, .path = leaf.path, .type = leaf.type};
  }
  tree->totals[model::index_of(role)] += std::exchange(tree->totals[model::index_of(Role::param)], {});
  if (!tree->is_partial) tree->param_shapes = Hash();
  tree->identity = Hasher().add(tree->identity).add(model::index_of(role)).finish();
  item.tree = std::move(tree);
}

// A sort key that puts first the item that training would resume from.
auto rank_as_original(const Item* item) {
  return std::tuple(!item->tree->has_params_by_rule, is_export(*item),
                    is_export(*item) && !total_of(*item, Role::param).elements, copy_role_of(*item).has_value(),
                    item->tree->is_partial, total_of(*item, Role::optimizer).tensor_count == 0, item->format == "gguf",
                    model::kOriginalRelease.has(item->name), stem_of(*item).size(), item->name.size(),
                    std::string_view(item->name));
}

// An EMA stands for the model only if no other item holds the model, or may hold it.
void restore_ema_beside_model(std::vector<Item>& items) {
  const auto may_hold_model = [](const Item& item) {
    return !item.tree || item.tree->is_partial ||
           (!item.tree->params_are_ema && total_of(item, Role::param).tensor_count > 0);
  };
  if (std::ranges::none_of(items, may_hold_model)) return;
  for (Item& item : items) {
    if (item.tree && item.tree->params_are_ema && !item.tree->has_params_by_rule) give_weights_role(item, Role::ema);
  }
}

}  // namespace

std::vector<model::RoleRule> rules_for_item(std::span<const model::RoleRule> rules, std::string_view item) {
  std::vector<model::RoleRule> chosen;
  for (const model::RoleRule& rule : rules) {
    chosen.push_back(rule);
    const std::size_t colon = rule.glob.find(':');
    if (colon != std::string::npos && glob_matches(rule.glob.substr(0, colon), std::string(item))) {
      chosen.push_back({rule.glob.substr(colon + 1), rule.role});
    }
  }
  return chosen;
}

void count_weights_once(std::vector<Item>& items) {
  if (items.size() < 2) return;
  restore_ema_beside_model(items);
  std::vector<Item*> models;
  for (Item& item : items) {
    if (item.tree && total_of(item, Role::param).tensor_count > 0) models.push_back(&item);
  }
  if (models.size() < 2 || models.size() > kMostModels) return;
  std::ranges::sort(models, {}, rank_as_original);

  const auto is_surely_model = [](const Item* item) {
    return item->tree->declares_params || item->tree->has_params_by_rule || has_weight_names(*item->tree);
  };
  const bool has_sure_model =
      std::ranges::any_of(models, [&](const Item* item) { return !is_export(*item) && is_surely_model(item); });
  std::vector<const Item*> originals;
  for (Item* item : models) {
    const auto is_repeated = [&](const Item* original) { return repeats(*item, *original); };
    if (!item->tree->has_params_by_rule && std::ranges::any_of(originals, is_repeated)) {
      give_weights_role(*item, copy_role_of(*item).value_or(Role::copy));
    } else if (has_sure_model && !is_surely_model(item) && !is_plain_item_name(stem_of(*item))) {
      give_weights_role(*item, Role::other);
    } else {
      originals.push_back(item);
    }
  }
}

}  // namespace ckptdb::normalise
