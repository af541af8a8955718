#include "decode/torch/stand_ins.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "decode/pickle/values.h"

namespace ckptdb::torch {
namespace {

using ValuesByName = std::unordered_map<std::string_view, pickle::Value>;

void add_entries(pickle::Value dict, ValuesByName& values) {
  const pickle::Value entries = dict.entries();
  for (std::size_t i = 0; i < entries.entry_count(); ++i) values.emplace(entries.key(i).text(), entries.value(i));
}

// `param_shapes` has a dict for each of the optimizer's groups, or in early releases is one dict.
ValuesByName declared_shapes(pickle::Value root) {
  ValuesByName shapes;
  const pickle::Value groups = root["param_shapes"];
  std::unordered_set<pickle::Ref> seen;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (seen.insert(groups.at(i).entries().ref()).second) add_entries(groups.at(i), shapes);
  }
  add_entries(groups, shapes);
  add_entries(root["frozen_param_shapes"], shapes);
  return shapes;
}

bool is_stand_in(const pickle::Tensor& tensor) {
  return tensor.keys.size() == 2 && tensor.keys[0] == "module" && tensor.shape && tensor.shape->size() == 1 &&
         tensor.shape->front() == 0;
}

}  // namespace

void give_stand_ins_their_shapes(pickle::Value root, pickle::Contents& contents) {
  if (std::ranges::none_of(contents.tensors, is_stand_in) || !root["ds_version"].exists()) return;
  const ValuesByName shapes = declared_shapes(root);
  ValuesByName originals;
  add_entries(root["shared_params"], originals);

  for (pickle::Tensor& tensor : contents.tensors) {
    if (!is_stand_in(tensor)) continue;
    const auto original = originals.find(tensor.keys[1]);
    tensor.is_alias = original != originals.end();
    const auto shape = shapes.find(tensor.is_alias ? original->second.text() : tensor.keys[1]);
    tensor.shape = shape != shapes.end() ? pickle::as_shape(shape->second, contents.text) : std::nullopt;
    tensor.is_strided = false;
  }
}

}  // namespace ckptdb::torch
