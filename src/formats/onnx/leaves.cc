#include "formats/onnx/leaves.h"

#include <algorithm>

#include "formats/json_file.h"
#include "model/words.h"

namespace ckptdb::onnx {
namespace {

using model::Role;

std::string_view own_name_of(const GraphTensor& one) { return one.key.substr(one.key.find_last_of("./") + 1); }

bool has_real_numbers(const Tensor& tensor) {
  return tensor.type != nullptr && (tensor.type->is_real() || tensor.type->is_complex());
}

// Other integers are shapes and positions. GPT-2 keeps its mask as bytes, under the name `bias`.
bool is_quantised_weight(const GraphTensor& one) {
  const Tensor& tensor = one.tensor;
  if (tensor.type == nullptr || has_real_numbers(tensor) || one.use == Use::quantisation) return false;
  const std::string_view name = own_name_of(one);
  return one.use == Use::weight || (tensor.type->bits <= 8 && tensor.type->name != "bool" && tensor.shape.size() > 1 &&
                                    name != "bias" && !words::kBuffer.has(name) && !words::kScaleOfQuantised.has(name));
}

// A mask of attention is infinite by design, and would pass for a weight that has diverged.
bool is_mask(const GraphTensor& one) {
  const std::string_view name = own_name_of(one);
  const model::Shape shape = one.tensor.shape;
  const bool is_square = shape.size() > 1 && shape.back() > 1 && shape.back() == shape[shape.size() - 2];
  return words::kBuffer.has(name) || words::kFoldedMask.has(name) || (one.use == Use::on_scores && is_square);
}

// The role that a tensor has if tensors of its origin are weights at all.
Role role_of(const GraphTensor& one, bool is_model_quantised) {
  const std::string_view name = own_name_of(one);
  if (is_quantised_weight(one) || (one.tensor.type == nullptr && !one.tensor.is_text)) return Role::param;
  if (!has_real_numbers(one.tensor) || one.use == Use::quantisation) return Role::other;
  if (one.use == Use::weight) return Role::param;
  if (one.use == Use::statistic || words::kRunningStatistic.has(name)) return Role::batch_stats;
  const bool is_scale = is_model_quantised && words::kScaleOfQuantised.has(name);
  return is_scale || is_mask(one) ? Role::other : Role::param;
}

// Some exporters write every weight as a constant. Others write only masks and tables so.
bool has_weights_in_constants(const Model& model, bool is_quantised) {
  std::int64_t in_constants = 0;
  std::int64_t in_initializers = 0;
  for (const GraphTensor& one : model.tensors) {
    if (role_of(one, is_quantised) != Role::param) continue;
    std::int64_t& sum = one.origin == Origin::constant ? in_constants : in_initializers;
    sum = saturating_plus(sum, model::element_count(one.tensor.shape).value_or(0));
  }
  return in_constants > in_initializers;
}

}  // namespace

formats::FileLeaves leaves_of(const Model& model) {
  formats::FileLeaves leaves;
  leaves.custom_metadata = formats::redacted_json(model.settings);
  const bool is_quantised = std::ranges::any_of(model.tensors, is_quantised_weight);
  const bool takes_constants = !model.has_classical_operators && has_weights_in_constants(model, is_quantised);
  bool has_weights = false;
  for (const GraphTensor& one : model.tensors) {
    const Tensor& tensor = one.tensor;
    model::StatedRole stated{one.origin != Origin::constant || takes_constants ? role_of(one, is_quantised)
                                                                               : Role::other};
    stated.is_uncounted = one.origin != Origin::initializer || !has_real_numbers(tensor);
    has_weights |= stated.role == Role::param;
    model::RawLeaf leaf{.stated = leaves.tree.text.keep(std::span<const model::StatedRole>(&stated, 1)).data()};
    if (tensor.is_text) leaf.kind = model::LeafKind::string;
    if (!tensor.is_text) leaf.shape = tensor.shape;
    if (tensor.type != nullptr) leaf.dtype = tensor.type->name;
    leaves.add(one.key, leaf, tensor.stored_bytes);
  }
  // Whatever such a model has learnt is not in its tensors, so a count of them would mislead.
  leaves.is_partial = !has_weights || model.has_classical_operators;
  return leaves;
}

}  // namespace ckptdb::onnx
