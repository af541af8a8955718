// The layout of `.keras` and `.weights.h5`. A layer, a metric or an optimizer is a group with `vars/0`, `vars/1` and so
// on: first what can be trained, then the rest. The group has the name of its class if it was found in a list, and
// otherwise that of the attribute which held it.
#include <algorithm>
#include <map>
#include <ranges>

#include "formats/keras/variables.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::keras {
namespace {

using model::Role;
using Own = std::span<Variable* const>;

struct Owner {
  std::string_view given_name;  // Only newer releases of Keras 3 record it. By default it is that of the class.
  std::vector<Variable*> own;
  bool has_sublayers = false;
};

using Owners = std::map<std::string, Owner, std::less<>>;

std::string_view above(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view last_level(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// On Windows, older releases join the levels above `vars` with backslashes.
std::optional<std::string> owner_of(std::string_view group) {
  if (last_level(group) != kVariables) return std::nullopt;
  std::string path(above(group));
  std::ranges::replace(path, '\\', '/');
  return path;
}

Owners find_owners(std::span<const WeightsFile> files, std::vector<Variable>& variables) {
  constexpr std::size_t kLongestName = 256;
  Owners owners;
  for (const WeightsFile& file : files) {
    for (const auto& [path, object] : file.objects) {
      const std::optional<std::string> owner = object.dataset ? std::nullopt : owner_of(path);
      if (!owner) continue;
      const auto name = object.attributes.find("name");
      Owner& entry = owners[*owner];
      if (name != object.attributes.end() && !name->second.empty())
        entry.given_name = std::string_view(name->second.front()).substr(0, kLongestName);
    }
  }
  for (Variable& one : variables) {
    if (const std::optional<std::string> owner = owner_of(above(one.path))) owners[*owner].own.push_back(&one);
  }
  for (auto& [path, owner] : owners) {
    std::ranges::sort(owner.own, {}, [](const Variable* one) { return std::pair(one->path.size(), one->path); });
    if (const auto parent = owners.find(above(path)); parent != owners.end()) parent->second.has_sublayers = true;
  }
  return owners;
}

bool are_alike(Own own) {
  return std::ranges::all_of(own, [&](auto* one) { return !one->is_integer() && one->shape() == own[0]->shape(); });
}

// Names the variables of one layer, metric or optimizer.
class Namer {
 public:
  Namer(const Owners& owners, std::string_view path, const Owner& owner)
      : owners_(owners), path_(path), owner_(owner), own_(owner.own), is_class_(!owners.contains(above(path))) {}

  // Returns false if the number of weights is unknown.
  bool name() {
    if (is_optimizer()) return name_optimizer();
    if (is_metric()) return true;
    const std::string submodel = this->submodel();
    for (Variable* one : own_) {
      const std::string_view key = last_level(one->path);
      one->submodel = submodel;
      give_name(*one, all_digits(key) ? "var" + std::string(key) : std::string(key));
    }
    if (own_.size() > 1 && (is_quantised(*own_[0]) || (is_quantised(*own_[1]) && own_[0]->shape().size() == 1)))
      return name_quantised();
    if (name_batch_norm() || name_normalization() || name_spectral_norm() || name_usual_layer()) return true;
    // These have the shapes of a BatchNormalization's variables or of a metric's, and nothing names their class.
    const bool may_be_metric = own_.size() == 2 && own_[0]->shape().empty() && owner_.given_name.empty();
    const bool may_be_norm = (own_.size() == 3 || own_.size() == 4) && own_[0]->shape().size() == 1;
    return is_class_ || path_.empty() || owner_.has_sublayers || !are_alike(own_) || !(may_be_metric || may_be_norm);
  }

 private:
  [[nodiscard]] std::string_view key() const { return last_level(path_); }
  [[nodiscard]] bool is_listed_layer() const { return is_class_ && words::kKerasLayers.has(last_level(above(path_))); }

  // A name that shows the class, such as `dense_2`, overrules one that the user chose.
  [[nodiscard]] bool is_called(const Names& names) const {
    if (is_class_) return names.has(key());
    const auto has_default_name = [&](const words::KerasLayer& layer) { return layer.called.has(owner_.given_name); };
    return names.has(lowercase(owner_.given_name)) ||
           (names.has(lowercase(key())) && std::ranges::none_of(words::kKerasLayerWeights, has_default_name));
  }

  void give_name(Variable& variable, std::string_view name) const {
    variable.role = role_in_layer(name, variable);
    variable.name = path_.empty() ? std::string(name) : std::string(path_).append("/").append(name);
  }

  void give_names(const std::vector<std::string_view>& names, std::size_t first = 0) const {
    for (std::size_t i = first; i < own_.size() && i - first < names.size(); ++i) give_name(*own_[i], names[i - first]);
  }

  // The outermost layer around this one. A single layer is no submodel, whatever it is called.
  [[nodiscard]] std::string submodel() const {
    for (std::size_t end = path_.find('/'); end != std::string_view::npos; end = path_.find('/', end + 1)) {
      const auto found = owners_.find(path_.substr(0, end));
      if (found != owners_.end()) return found->first + " " + std::string(found->second.given_name);
    }
    return "";
  }

  // An optimizer starts with its count, which in a layer would follow the weights.
  [[nodiscard]] bool is_optimizer() const {
    if (path_.empty() || is_listed_layer()) return false;
    if (!own_[0]->is_count()) return key() == "optimizer" && !owner_.has_sublayers && own_[0]->shape().empty();
    const bool has_rate = own_.size() > 1 && own_[1]->shape().empty() && !own_[1]->is_integer();
    return has_rate || words::kOptimizer.has_word_of(path_) || is_called(words::kKerasOptimizer);
  }

  [[nodiscard]] bool name_optimizer() const {
    for (Variable* one : own_) one->role = Role::optimizer;
    if (own_[0]->is_count()) own_[0]->slot = kIterations;
    return true;
  }

  // Only Keras 2 saves metrics, and it records no names.
  [[nodiscard]] bool is_metric() const {
    if (path_.empty() || is_listed_layer() || !owner_.given_name.empty()) return false;
    if (is_class_) return words::kKerasMetric.has_word_of(last_level(above(path_)));
    if (owner_.has_sublayers || !are_alike(own_)) return false;
    return words::kKerasMetric.has_word_of(key()) || (own_[0]->shape().empty() && words::kMetric.has_word_of(key()));
  }

  // A byte may hold one weight or two, and the scales look the same either way.
  [[nodiscard]] bool name_quantised() const {
    for (Variable* one : own_) one->role = Role::other;
    own_[is_quantised(*own_[0]) ? 0 : 1]->role = Role::param;
    return false;
  }

  // It has up to two weights, and then two statistics, or five with `renorm`.
  [[nodiscard]] bool name_batch_norm() const {
    const std::size_t count = own_.size();
    if (count < 2 || count > 7 || own_[0]->shape().empty() || !are_alike(own_) || owner_.has_sublayers) return false;
    const bool has_no_name = !is_class_ && !path_.empty() && owner_.given_name.empty();
    if (!is_called(words::kKerasBatchNorm) && !(count == 4 && (has_no_name || is_called(words::kNormalisationLayer))))
      return false;
    const std::size_t weights = count - (count > 4 ? 5 : 2);
    if (weights == 2) give_names({"gamma", "beta"});
    give_names({"moving_mean", "moving_variance", "moving_stddev", "renorm_mean", "renorm_stddev"}, weights);
    return true;
  }

  [[nodiscard]] bool name_normalization() const {
    if (own_.size() != 3 || !are_alike(own_.first(2)) || !own_[2]->is_count()) return false;
    if (is_class_ && !is_called(words::kNormalisationLayer)) return false;
    give_names({"mean", "variance", "count"});
    for (Variable* one : own_.first(2)) one->role = Role::batch_stats;
    return true;
  }

  // It saves the kernel of the layer that it wraps a second time, and then a row of that kernel's width.
  [[nodiscard]] bool name_spectral_norm() const {
    const auto inner = owners_.find(std::string(path_) + "/layer");
    if (inner == owners_.end() || inner->second.own.empty() || own_.size() > 2) return false;
    const std::vector<std::int64_t>& kernel = inner->second.own[0]->shape();
    if (kernel.empty() || own_.back()->shape() != std::vector<std::int64_t>{1, kernel.back()}) return false;
    if (own_.size() == 2 && own_[0]->shape() != kernel) return false;
    give_name(*own_[0], "kernel");
    own_[0]->role = Role::copy;
    give_name(*own_.back(), "vector_u");
    return true;
  }

  [[nodiscard]] bool name_usual_layer() const {
    // Training in float8 adds three scales, each with a history.
    constexpr std::size_t kFloat8State = 6;
    const bool is_float8 = own_.size() > kFloat8State && own_.size() <= kFloat8State + 2 &&
                           own_[0]->shape().size() > 1 &&
                           std::ranges::equal(own_.last(kFloat8State), std::array{0U, 1U, 0U, 1U, 0U, 1U}, {},
                                              [](auto* one) { return one->shape().size(); });
    const Own weights = own_.first(own_.size() - (is_float8 ? kFloat8State : 0));
    for (Variable* one : own_.subspan(weights.size())) one->role = Role::other;
    if (!all_digits(last_level(own_.back()->path))) return true;
    for (const words::KerasLayer& layer : words::kKerasLayerWeights) {
      if (!is_called(layer.called)) continue;
      std::vector<std::string_view> names = layer.weights.list();
      if (weights.size() > names.size() || weights.size() < layer.fewest) continue;
      if (weights[0]->shape().size() < layer.first_rank) continue;
      names.resize(weights.size());
      give_names(names);
      return true;
    }
    return false;
  }

  const Owners& owners_;
  std::string_view path_;
  const Owner& owner_;
  Own own_;
  bool is_class_;  // A list has no `vars`, and names its members by their classes.
};

}  // namespace

void name_numbered(std::span<const WeightsFile> files, Variables& variables) {
  const Owners owners = find_owners(files, variables.all);
  for (const auto& [path, owner] : owners) {
    if (!owner.own.empty() && !Namer(owners, path, owner).name()) variables.is_count_unknown = true;
  }
}

}  // namespace ckptdb::keras
