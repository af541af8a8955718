#include "formats/keras/variables.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/text.h"

namespace ckptdb::keras {
namespace {

using model::Role;

// Keras writes bfloat16 as two opaque bytes, and names the type in an attribute.
std::optional<std::string_view> dtype_of(const hdf5::Object& object) {
  const auto named = object.attributes.find("dtype");
  const bool is_bfloat16 = named != object.attributes.end() && named->second == std::vector<std::string>{"bfloat16"};
  return is_bfloat16 && !object.dataset->dtype && object.dataset->element_bytes == 2 ? "bfloat16"
                                                                                     : object.dataset->dtype;
}

std::optional<Role> role_of_submodel(std::string_view names) {
  for (const std::string& word : words_of(names)) {
    if (words::kEma.has(word)) return Role::ema;
    if (const std::optional<Role> role = normalise::role_of_copy_word(word)) return role;
  }
  return std::nullopt;
}

// `online_net` may be the original of `target_net`, but `source_embedding` is not that of `target_embedding`.
bool may_be_original(std::string_view names, std::string_view of_copy) {
  const std::vector<std::string> shared = words_of(of_copy);
  return std::ranges::all_of(words_of(names), [&](const std::string& word) {
    return words::kOriginal.has(word) || words::kKerasModel.has(word) || std::ranges::count(shared, word) > 0;
  });
}

}  // namespace

std::vector<Variable> list_variables(std::span<const WeightsFile> files) {
  std::vector<Variable> variables;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const auto& [path, object] : files[file].objects) {
      if (object.dataset) variables.push_back({path, &*object.dataset, file, dtype_of(object)});
    }
  }
  return variables;
}

bool is_quantised(const Variable& variable) {
  return variable.is_integer() && variable.dataset->element_bytes == 1 && variable.shape().size() > 1;
}

Role role_in_layer(std::string_view name, const Variable& variable) {
  if (words::kRunningStatistic.has(name) || words::kKerasStatistic.has(name)) return Role::batch_stats;
  if (variable.is_count()) return Role::counter;
  if (variable.is_integer() && (normalise::is_random_key(name) || words::kKerasSeed.has(name))) return Role::rng;
  if (variable.is_integer() || variable.dtype == "bool" || variable.dataset->is_text) return Role::other;
  return words::kBuffer.has(name) || words::kKerasBuffer.has(name) ? Role::other : Role::param;
}

void mark_repeated_submodels(std::vector<Variable>& variables) {
  using Shapes = std::multiset<std::vector<std::int64_t>>;
  std::map<std::string_view, std::vector<Variable*>> submodels;
  for (Variable& one : variables) {
    if (one.role == Role::param) submodels[one.submodel].push_back(&one);
  }
  constexpr std::int64_t kMostCopies = 256;  // Each is compared with every other submodel.
  const auto copies =
      std::ranges::count_if(submodels, [](auto& one) { return role_of_submodel(one.first).has_value(); });
  if (copies == 0 || copies > kMostCopies) return;

  const auto shapes_of = [](const std::vector<Variable*>& weights) {
    Shapes shapes;
    for (const Variable* one : weights) shapes.insert(one->shape());
    return shapes;
  };
  std::multimap<Shapes, std::string_view> originals;
  for (const auto& [names, weights] : submodels) {
    if (!role_of_submodel(names)) originals.emplace(shapes_of(weights), names);
  }
  for (const auto& [names, weights] : submodels) {
    const std::optional<Role> role = role_of_submodel(names);
    if (!role) continue;
    const auto [first, last] = originals.equal_range(shapes_of(weights));
    const auto is_original = [&, copy = names](const auto& one) {
      return role == Role::ema || may_be_original(one.second, copy);
    };
    if (std::none_of(first, last, is_original)) continue;
    for (Variable* one : weights) one->role = *role;
  }
}

}  // namespace ckptdb::keras
