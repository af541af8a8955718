// The legacy layout. A group lists the model's layers, and each layer's group lists its variables by their own names. A
// nested model is one layer. A shard of Transformers lists its variables where the layers would be.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "formats/keras/variables.h"
#include "model/words.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::keras {
namespace {

using model::Role;

constexpr std::string_view kOptimizerWeights = "optimizer_weights";
constexpr std::string_view kModelsOwnWeights = "top_level_model_weights";

Result<std::vector<std::string_view>> list_of(const hdf5::Object& group, std::string_view list) {
  constexpr std::size_t kLongestName = 1024;
  std::vector<std::string_view> names;
  for (const auto& [attribute, texts] : group.attributes) {
    if (attribute.starts_with(list)) names.insert(names.end(), texts.begin(), texts.end());
  }
  if (std::ranges::any_of(names, [](std::string_view name) { return name.size() > kLongestName; }))
    return fail(Cause::limit, fmt::format("The name of a layer or a weight has over {} bytes", kLongestName));
  return names;
}

// h5py ignores doubled slashes, and starts from the root after a leading one.
std::string path_in(std::string_view group, std::string_view name) {
  std::string path(name.starts_with('/') ? "" : group);
  for (const std::string_view level : split(name, '/')) {
    if (!level.empty() && level != ".") path.append(path.empty() ? "" : "/").append(level);
  }
  return path;
}

// TensorFlow ends a name in `:0`, and Transformers numbers a layer as in `layer_._3`.
std::string without_marks(std::string_view name) {
  std::string text(name.ends_with(":0") ? name.substr(0, name.size() - 2) : name);
  for (std::size_t at = 0; (at = text.find("_._", at)) != std::string::npos;) text.replace(at, 3, "_");
  return text;
}

// The last level, without the number that TensorFlow adds to make a name unique.
std::string_view kind_of(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  const std::size_t underscore = name.rfind('_');
  return underscore != std::string_view::npos && all_digits(name.substr(underscore + 1)) ? name.substr(0, underscore)
                                                                                         : name;
}

std::string flattened(std::string name) {
  std::ranges::replace(name, '/', '_');
  return name;
}

class ListedNamer {
 public:
  ListedNamer(WeightsFile& file, Variables& variables) : file_(file), variables_(variables) {
    for (Variable& one : variables.all) by_dataset_[one.dataset] = &one;
  }

  Result<> name() && {
    CKPTDB_TRY(name_layers(file_.objects));
    for (const auto& [scope, holders] : scopes_) {
      for (const auto& [layer, own] : holders) refine(own);
      if (holders.size() > 1) CKPTDB_TRY(find_repeats(holders));
    }
    mark_shared();
    return name_optimizer(file_.objects);
  }

 private:
  using Own = std::map<std::string, Variable*, std::less<>>;  // The variables of one innermost layer, by last level.
  using Holders = std::map<std::string, Own>;                 // By the outermost layer that lists them.

  static Result<const hdf5::Object*> find(const hdf5::Objects& objects, const std::string& path) {
    if (const auto found = objects.find(path); found != objects.end()) return &found->second;
    const auto may_lead_there = [&](const auto& one) {
      return !one.second.links.empty() && path.starts_with(one.first);
    };
    if (std::ranges::any_of(objects, may_lead_there)) return hdf5::not_read("a link among its weights");
    return fail(Cause::missing, fmt::format("The file lists {}, and does not hold it", escape_bytes(path)));
  }

  Result<Variable*> find_variable(const hdf5::Objects& objects, const std::string& path) {
    const hdf5::Object* object = CKPTDB_TRY(find(objects, path));
    if (!object->dataset) return fail(Cause::corrupt, fmt::format("The weight {} is a group", escape_bytes(path)));
    return by_dataset_.at(&*object->dataset);
  }

  Result<> name_layers(const hdf5::Objects& objects) {
    const std::string top(has_list(objects.at(""), kLayerNames) ? "" : kModelWeights);
    const hdf5::Object* model = CKPTDB_TRY(find(objects, top));
    if (!has_list(*model, kLayerNames)) return fail(Cause::missing, "The file has no list of its layers");
    std::vector<std::string_view> layers = CKPTDB_TRY(list_of(*model, kLayerNames));
    if (objects.contains(path_in(top, kModelsOwnWeights))) layers.push_back(kModelsOwnWeights);
    for (const std::string_view layer : std::set(layers.begin(), layers.end())) {
      const std::string path = path_in(top, layer);
      const hdf5::Object* group = CKPTDB_TRY(find(objects, path));
      if (group->dataset) {
        add_weight("", layer, *CKPTDB_TRY(find_variable(objects, path)));
      } else if (!has_list(*group, kWeightNames)) {
        return fail(Cause::missing, fmt::format("The layer {} has no list of its weights", escape_bytes(layer)));
      }
      const std::vector<std::string_view> weights = CKPTDB_TRY(list_of(*group, kWeightNames));
      for (const std::string_view weight : weights)
        add_weight(layer, weight, *CKPTDB_TRY(find_variable(objects, path_in(path, weight))));
    }
    return {};
  }

  void add_weight(std::string_view layer, std::string_view listed, Variable& variable) {
    if (!variable.name.empty()) return;
    const std::string own_name = without_marks(listed);
    // A weight's own name may start with that of the whole model, and may or may not have the layer's.
    const std::size_t start = ("/" + own_name).find(fmt::format("/{}/", layer));
    const bool has_no_layer = layer.empty() || layer == kModelsOwnWeights;
    variable.name = has_no_layer                 ? own_name
                    : start != std::string::npos ? own_name.substr(start)
                                                 : fmt::format("{}/{}", layer, own_name);
    variable.role = role_in_layer(kind_of(own_name), variable);
    // A single layer is no submodel, whatever it is called.
    if (!has_no_layer && std::ranges::count(variable.name, '/') > 1) variable.submodel = layer;
    const std::size_t last = own_name.rfind('/') + 1;
    scopes_[own_name.substr(0, last)][std::string(layer)][own_name.substr(last)] = &variable;
    const auto [known, is_new] = by_flat_name_.emplace(flattened(own_name), &variable);
    if (!is_new) ambiguous_.insert(known->first);
  }

  // Some names tell a role only beside others.
  void refine(const Own& own) {
    const bool is_adapted = own.contains("mean") && own.contains("variance") && own.contains("count");
    const bool is_metric = own.contains("total") && own.contains("count");
    const auto is_quantised_weight = [](const auto& one) {
      return is_quantised(*one.second) && (one.first.ends_with("kernel") || one.first.ends_with("embeddings"));
    };
    const bool has_scales = own.contains("inputs_amax_history") || std::ranges::any_of(own, is_quantised_weight);
    for (const auto& one : own) {
      const auto& [key, variable] = one;
      if (is_adapted && is_one_of(key, {"mean", "variance"})) variable->role = Role::batch_stats;
      if (is_metric && is_one_of(key, {"total", "count"})) variable->role = Role::other;
      if (has_scales && key.ends_with("_scale")) variable->role = Role::other;
      if (!is_quantised_weight(one)) continue;
      variable->role = Role::param;
      variables_.is_count_unknown = true;
    }
  }

  Result<std::string> start_of(const Variable& variable) {
    constexpr std::int64_t kComparedBytes = 256;
    const hdf5::Dataset& dataset = *variable.dataset;
    if (!dataset.offset) return "";
    const Result<std::string_view> bytes = file_.reader->read(*dataset.offset, std::min(dataset.bytes, kComparedBytes));
    if (!bytes && model::is_storage_fault(bytes.error().cause)) return fail(bytes.error());
    return std::string(bytes.value_or(""));
  }

  // A layer that two nested models share is saved with each. Two other layers may have one name too, so the values must
  // agree.
  Result<> find_repeats(const Holders& holders) {
    std::set<std::string> seen;
    for (const auto& [layer, own] : holders) {
      std::string content;
      bool varies = false;
      for (const auto& [key, variable] : own) {
        const std::string start = CKPTDB_TRY(start_of(*variable));
        const std::size_t width = variable->dataset->element_bytes;
        varies |= start.size() > width && !start.starts_with(std::string_view(start).substr(width));
        content += fmt::format("{} {} {}", key, variable->dataset->bytes, start);
      }
      if (seen.insert(std::move(content)).second) continue;
      for (const auto& [key, variable] : own) repeats_[layer].push_back(variable);
      if (varies) sharing_layers_.insert(layer);
    }
    return {};
  }

  // Constants, such as the scales of an untrained normalisation, agree in any two layers, and so prove nothing alone.
  void mark_shared() {
    for (const std::string_view layer : sharing_layers_) {
      for (Variable* variable : repeats_[layer]) {
        if (variable->role == Role::param) variable->role = Role::copy;
      }
    }
  }

  Result<> name_optimizer(const hdf5::Objects& objects) {
    const auto group = objects.find(kOptimizerWeights);
    if (group == objects.end()) return {};
    const std::vector<std::string_view> names = CKPTDB_TRY(list_of(group->second, kWeightNames));
    for (const std::string_view listed : names) {
      Variable& variable = *CKPTDB_TRY(find_variable(objects, path_in(kOptimizerWeights, listed)));
      const std::string name = without_marks(listed);
      variable.role = Role::optimizer;
      variable.slot = variable.is_count() && kind_of(name).starts_with("iter") ? kIterations : kind_of(name);
      // The optimizer's own name takes up to two levels.
      std::string_view rest = name;
      for (int left = 2; left > 0 && contains(rest, "/"); --left) {
        rest.remove_prefix(rest.find('/') + 1);
        if (name_slot(flattened(std::string(rest)), variable)) break;
      }
    }
    return {};
  }

  // A slot is named as in `dense/kernel/m`, `m/dense/kernel` or `dense_kernel_momentum`, and has up to two words.
  bool name_slot(std::string_view flat, Variable& slot) const {
    const auto try_weight = [&](std::string_view weight, std::string_view rest) {
      const auto found = by_flat_name_.find(weight);
      if (found == by_flat_name_.end() || found->second->shape() != slot.shape()) return false;
      if (!ambiguous_.contains(weight)) slot.name = found->second->name;
      slot.slot = rest;
      return true;
    };
    std::size_t first = 0;
    std::size_t last = flat.size();
    for (int words = 1; words <= 2 && last > 0; ++words) {
      first = flat.find('_', first + 1);
      last = flat.rfind('_', last - 1);
      if (first == std::string_view::npos || last == std::string_view::npos) break;
      if (try_weight(flat.substr(0, last), flat.substr(last + 1)) ||
          try_weight(flat.substr(first + 1), flat.substr(0, first)))
        return true;
    }
    return false;
  }

  WeightsFile& file_;
  Variables& variables_;
  std::unordered_map<const hdf5::Dataset*, Variable*> by_dataset_;
  std::map<std::string, Holders> scopes_;
  std::map<std::string, const Variable*, std::less<>> by_flat_name_;
  std::set<std::string_view> ambiguous_;
  std::map<std::string_view, std::vector<Variable*>> repeats_;  // By the outermost layer.
  std::set<std::string_view> sharing_layers_;
};

}  // namespace

bool is_legacy(const WeightsFile& file) {
  const hdf5::Object& root = file.objects.at("");
  const auto weights = file.objects.find(kModelWeights);
  return has_list(root, kLayerNames) || root.attributes.contains(kModelConfig) ||
         (weights != file.objects.end() && has_list(weights->second, kLayerNames));
}

Result<> name_listed(WeightsFile& file, Variables& variables) { return ListedNamer(file, variables).name(); }

}  // namespace ckptdb::keras
