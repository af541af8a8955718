#include "formats/tensorflow/variables.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "model/words.h"
#include "normalise/dotted_keys.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::tensorflow {
namespace {

using model::Role;

constexpr Names kDefaultName = "Variable Variable_#";
constexpr Names kMovingAverage = "ExponentialMovingAverage ExponentialMovingAverage_#";
// Keras 3's export stores a second copy of most variables in this list.
constexpr std::string_view kExportedAgain = "_all_variables/";

// A scope before a weight's name, or a slot after it, has only a few parts.
constexpr int kMostPartsTried = 6;

std::string_view last_level(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view above_last_level(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? std::string_view() : path.substr(0, slash);
}

bool has_level(std::string_view path, const Names& names) {
  return std::ranges::any_of(split(path, '/'), [&](std::string_view level) { return names.has(level); });
}

bool can_be_trained(const Tensor& tensor) {
  const std::string_view dtype = tensor.dtype.value_or("");
  return contains(dtype, "float") || dtype.starts_with("complex");
}

// The optimizer may have been made in a scope of its own, as in `train/dense/kernel/Adam`.
std::optional<std::size_t> weight_of_slot(const Bundle& bundle, std::string_view slot_key) {
  std::string_view name = above_last_level(slot_key);
  for (int i = 0; i < kMostPartsTried && !name.empty(); ++i) {
    if (const std::optional<std::size_t> found = bundle.find(name)) return found;
    name = contains(name, "/") ? name.substr(name.find('/') + 1) : "";
  }
  return std::nullopt;
}

class RoleFinder {
 public:
  RoleFinder(const Bundle& bundle, std::vector<Variable> variables, Arena& text)
      : tensors_(bundle.tensors),
        variables_(std::move(variables)),
        text_(text),
        roles_(tensors_.size(), {Role::other}) {
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      Variable& variable = variables_[i];
      variable.full_name = kDefaultName.has(last_level(variable.full_name)) ? "" : escape_bytes(variable.full_name);
      variable.path = telling_path(variable, leaf_key_of(tensors_[i]));
      has_variance_ |= variable.path.ends_with("variance");
      has_nested_array_ |= !tensors_[i].shape.empty() && contains(variable.path, "/");
    }
  }

  std::vector<model::StatedRole> find(std::optional<Role> item_role) && {
    find_slots_by_full_name();
    const std::vector<std::optional<std::size_t>> originals = find_exported_copies();
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const std::optional<Role> role = originals[i] ? Role::copy : certain_role(i);
      roles_[i] = {role.value_or(Role::param), text_.keep(variables_[i].path)};
      if (!role) open.push_back(i);
    }
    guess(open, item_role);
    prefer_full_names();
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const Variable& variable = variables_[i];
      const std::optional<std::size_t> weight = originals[i] ? originals[i] : variable.weight;
      if (weight || variable.is_optimizer_state) roles_[i].name = weight ? roles_[*weight].name : std::nullopt;
      if (variable.is_optimizer_state) roles_[i].slot = text_.keep(slot_of(variable));
    }
    return std::move(roles_);
  }

 private:
  // A position in a list, as in `variables/3`, says nothing, so the variable's own name takes its place.
  static std::string telling_path(const Variable& variable, std::string key) {
    std::string path = variable.path.empty() ? std::move(key) : escape_bytes(variable.path);
    if (!all_digits(last_level(path)) || variable.full_name.empty()) return path;
    const std::string_view owner = variable.path.empty() ? "" : above_last_level(above_last_level(path));
    return owner.empty() ? variable.full_name : std::string(owner) + "/" + variable.full_name;
  }

  // Keras hides some attributes behind an underscore, as in `_kernel`.
  static std::string_view own_name(const Variable& variable) {
    const std::string_view name = last_level(variable.path);
    return name.substr(name.starts_with('_') ? 1 : 0);
  }

  static std::string slot_of(const Variable& variable) {
    return variable.slot.empty() ? std::string(own_name(variable)) : escape_bytes(variable.slot);
  }

  // Keras 2 names a slot `Adam/m/dense/kernel`, and Keras 3 `adam/dense_kernel_momentum`.
  void find_slots_by_full_name() {
    std::unordered_map<std::string, std::optional<std::size_t>> weights;
    const auto flat = [](std::string_view name) {
      std::string text(name);
      std::ranges::replace(text, '/', '_');
      return text;
    };
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i].is_optimizer_state || variables_[i].full_name.empty()) continue;
      if (const auto [known, is_new] = weights.try_emplace(flat(variables_[i].full_name), i); !is_new)
        known->second.reset();
    }
    for (Variable& state : variables_) {
      const auto is_slot_of = [&](std::string_view weight, std::string_view slot) {
        const auto found = weights.find(flat(weight));
        if (found != weights.end()) std::tie(state.weight, state.slot) = std::tie(found->second, slot);
        return found != weights.end();
      };
      if (state.is_optimizer_state && state.slot.empty()) try_cuts(state.full_name, is_slot_of);
      if (state.weight && state.is_optimizer_state) variables_[*state.weight].is_trained = true;
    }
  }

  template <typename IsSlotOf>
  static void try_cuts(std::string_view name, const IsSlotOf& is_slot_of) {
    std::size_t cut = 0;
    for (int i = 0; i < kMostPartsTried && (cut = name.find('/', cut + 1)) != std::string_view::npos; ++i) {
      if (is_slot_of(name.substr(cut + 1), last_level(name.substr(0, cut)))) return;
    }
    name = last_level(name);
    cut = name.size();
    for (int i = 0; i < kMostPartsTried && cut > 0 && (cut = name.rfind('_', cut - 1)) != std::string_view::npos; ++i) {
      if (is_slot_of(name.substr(0, cut), name.substr(cut + 1))) return;
    }
  }

  // For each tensor, the one that it repeats.
  [[nodiscard]] std::vector<std::optional<std::size_t>> find_exported_copies() const {
    std::vector<std::optional<std::size_t>> originals(tensors_.size());
    const auto is_exported_again = [](const Tensor& tensor) { return tensor.key.starts_with(kExportedAgain); };
    if (std::ranges::none_of(tensors_, is_exported_again)) return originals;
    const auto identity_of = [&](std::size_t i) {
      return std::pair(variables_[i].full_name, std::vector(tensors_[i].shape.begin(), tensors_[i].shape.end()));
    };
    std::multimap<decltype(identity_of(0)), std::size_t> firsts;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      if (!is_exported_again(tensors_[i]) && !variables_[i].full_name.empty()) firsts.emplace(identity_of(i), i);
    }
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      if (!is_exported_again(tensors_[i])) continue;
      if (const auto first = firsts.extract(identity_of(i))) originals[i] = first.mapped();
    }
    return originals;
  }

  // None for a tensor that may be a weight.
  [[nodiscard]] std::optional<Role> certain_role(std::size_t i) const {
    const Tensor& tensor = tensors_[i];
    const Variable& variable = variables_[i];
    const std::string_view name = own_name(variable);
    if (variable.is_optimizer_state) return Role::optimizer;
    if (tensor.layout != Layout::plain) return Role::other;
    if (variable.weight) return kMovingAverage.has(name) ? Role::ema : Role::batch_stats;
    if (variable.is_trained || !tensor.dtype) return std::nullopt;
    if (words::kStateOfGenerator.has(name)) return Role::rng;
    if (words::kRunningStatistic.has(name) || (has_variance_ && words::kAdaptedStatistic.has(name)))
      return Role::batch_stats;
    if (words::kStateOfLayer.has(name) || has_level(above_last_level(variable.path), words::kHoldsMetrics))
      return Role::other;
    if (!can_be_trained(tensor)) {
      if (tensor.shape.empty()) return tensor.dtype == "bool" ? Role::other : Role::counter;
      return words::kWeight.has(name) ? std::nullopt : std::optional(Role::other);  // It may be quantised.
    }
    const bool is_lone_number = tensor.shape.empty() && has_nested_array_ && !contains(variable.path, "/");
    if (!is_lone_number || words::kWeight.has(name)) return std::nullopt;
    return words::kCounter.has_word_of(name) ? Role::counter : Role::other;
  }

  // The common rules find target networks, averages and buffers among the rest.
  void guess(const std::vector<std::size_t>& open, std::optional<Role> item_role) {
    std::vector<model::RawLeaf> leaves;
    for (const std::size_t i : open)
      leaves.push_back({.keys = {&*roles_[i].name, 1}, .dtype = tensors_[i].dtype, .shape = tensors_[i].shape});
    if (leaves.empty()) return;
    const normalise::Guesses guesses = normalise::guess_dotted_roles(leaves, item_role, text_);
    for (std::size_t at = 0; at < open.size(); ++at) {
      const normalise::Guess& guess = guesses.leaves[at];
      const Variable& variable = variables_[open[at]];
      // Beside `model`, those rules take any other module for data.
      const bool is_weight =
          variable.is_trained || (guess.role == Role::other && !item_role && words::kWeight.has(own_name(variable)));
      model::StatedRole& role = roles_[open[at]];
      const bool keeps_name = !guess.name || (is_weight && guess.role != Role::param);
      role = {is_weight ? Role::param : guess.role, keeps_name ? role.name : guess.name, guess.slot};
    }
  }

  // `dense/kernel` says more than `layer_with_weights-0/kernel`, and is the same in a checkpoint and in an export.
  void prefer_full_names() {
    std::map<std::string_view, std::string_view> renamed;
    std::set<std::string_view> taken;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      if (roles_[i].role != Role::param) continue;
      if (variables_[i].full_name.empty() || !taken.insert(variables_[i].full_name).second) return;
      renamed[*roles_[i].name] = text_.keep(variables_[i].full_name);
    }
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      model::StatedRole& role = roles_[i];
      if (const auto found = renamed.find(*role.name); found != renamed.end() && role.role != Role::param) {
        role.name = found->second;
      } else if (role.role == Role::param ||
                 (role.role == Role::batch_stats && contains(variables_[i].full_name, "/"))) {
        role.name = text_.keep(variables_[i].full_name);
      }
    }
  }

  const std::vector<Tensor>& tensors_;
  std::vector<Variable> variables_;
  Arena& text_;
  std::vector<model::StatedRole> roles_;
  bool has_variance_ = false;
  bool has_nested_array_ = false;
};

}  // namespace

std::string leaf_key_of(const Tensor& tensor) {
  constexpr std::string_view kSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";
  return escape_bytes(tensor.key.substr(0, tensor.key.size() - (tensor.key.ends_with(kSuffix) ? kSuffix.size() : 0)));
}

ObjectGraph variables_by_name(const Bundle& bundle) {
  ObjectGraph graph{std::vector<Variable>(bundle.tensors.size())};
  for (std::size_t i = 0; i < bundle.tensors.size(); ++i) {
    const Tensor& tensor = bundle.tensors[i];
    Variable& variable = graph.variables[i];
    const std::string_view name = last_level(tensor.key);
    const std::optional<std::size_t> parent = bundle.find(above_last_level(tensor.key));
    // Moving statistics have helpers of their own, such as `moving_mean/biased`.
    if (kMovingAverage.has(name) || (parent && words::kRunningStatistic.has(last_level(bundle.tensors[*parent].key)))) {
      variable.weight = weight_of_slot(bundle, tensor.key).value_or(i);
      continue;
    }
    const bool extends_weight = parent && std::ranges::equal(tensor.shape, bundle.tensors[*parent].shape) &&
                                !words::kWeight.has(name) && !words::kBuffer.has(name);
    if (!extends_weight && !has_level(tensor.key, words::kNamedAfterOptimizer)) continue;
    graph.has_optimizer = variable.is_optimizer_state = true;
    variable.slot = name;
    variable.weight = weight_of_slot(bundle, tensor.key);
    variable.counts_updates = is_count_of_updates(name);
  }
  return graph;
}

std::vector<model::StatedRole> roles_of(const Bundle& bundle, std::vector<Variable> variables,
                                        std::optional<Role> item_role, Arena& text) {
  return RoleFinder(bundle, std::move(variables), text).find(item_role);
}

}  // namespace ckptdb::tensorflow
