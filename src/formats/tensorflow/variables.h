#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "decode/tensorflow/bundle.h"
#include "decode/tensorflow/object_graph.h"
#include "model/raw_tree.h"

// Tells what each tensor of a bundle is for.
namespace ckptdb::tensorflow {

// A tensor's key as UTF-8, without the suffix that every variable of an object has.
std::string leaf_key_of(const Tensor& tensor);

// For a bundle with no object graph, such as TensorFlow 1 writes. There a slot is named after its weight.
ObjectGraph variables_by_name(const Bundle& bundle);

// One for each tensor. The names are kept in `text`.
std::vector<model::StatedRole> roles_of(const Bundle& bundle, std::vector<Variable> variables,
                                        std::optional<model::Role> item_role, Arena& text);

}  // namespace ckptdb::tensorflow
