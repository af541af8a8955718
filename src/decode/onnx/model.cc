#include "decode/onnx/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "util/limits.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::onnx {
namespace {

using protobuf::Field;
using protobuf::for_each_field;
using protobuf::kBytes;
using protobuf::key_of;
using protobuf::Range;

constexpr int kDeepestSubgraph = 32;
constexpr std::size_t kInputsLookedAt = 5;

Use use_of_input(std::string_view operation, std::size_t position) {
  if (operation == "BatchNormalization" && position > 0) return position < 3 ? Use::weight : Use::statistic;
  if (is_one_of(operation, {"QuantizeLinear", "DequantizeLinear"}))
    return position > 0 ? Use::quantisation : Use::weight;
  return Use::unknown;
}

class ModelReader {
 public:
  explicit ModelReader(RangedReader& file) : file_(file) {}

  Result<Model> read() && {
    // The list of operator sets is written after the graph, so it shows a file that was cut just there.
    constexpr std::uint64_t kFirstWithOperatorSets = 3;
    CKPTDB_TRY(for_each_field(file_, {0, file_.size()},
                              [&](const Field& field, Range value) { return read_model_field(field, value); }));
    if (!has_graph_) return fail(Cause::corrupt, "The file holds no ONNX graph");
    if (version_ >= kFirstWithOperatorSets && !has_operator_sets_)
      return fail(Cause::truncated, "The file ends before the list of its operator sets");
    for (GraphTensor& one : model_.tensors) {
      if (const auto use = uses_.find(one.tensor.name); use != uses_.end()) one.use = use->second;
    }
    for (const auto& [key, value] : settings_) {
      append_json_string(model_.settings += model_.settings.empty() ? '{' : ',', key);
      append_json_string(model_.settings += ':', value);
    }
    if (!settings_.empty()) model_.settings += '}';
    return std::move(model_);
  }

 private:
  // Where in the model a message lies.
  struct Scope {
    std::string prefix;
    int depth = 0;
  };

  struct Sum {
    std::vector<std::string> inputs;
    std::string output;
  };

  Result<> read_model_field(const Field& field, Range value) {
    if (field.key == key_of(1, protobuf::kVarint)) version_ = field.number;
    if (field.key == key_of(2, kBytes)) add_setting("producer_name", CKPTDB_TRY(read_short(file_, value)));
    if (field.key == key_of(3, kBytes)) add_setting("producer_version", CKPTDB_TRY(read_short(file_, value)));
    has_operator_sets_ |= field.key == key_of(8, kBytes);
    if (field.key == key_of(14, kBytes) && has_room_for_setting(value.length)) {
      const std::string_view entry = CKPTDB_TRY(file_.read(value.offset, value.length));
      add_setting(protobuf::last_field(entry, key_of(1, kBytes)).bytes,
                  protobuf::last_field(entry, key_of(2, kBytes)).bytes);
    }
    if (field.key == key_of(25, kBytes)) return read_function(value);
    if (field.key != key_of(7, kBytes)) return {};
    has_graph_ = true;
    return read_graph(value, {});
  }

  [[nodiscard]] bool has_room_for_setting(std::size_t bytes) const {
    return settings_bytes_ + bytes <= limits::kDocumentBytes / 2;
  }

  void add_setting(std::string_view key, std::string_view value) {
    if (value.empty()) return;
    settings_bytes_ += key.size() + value.size();
    settings_[valid_utf8(key)] = valid_utf8(value);
  }

  Result<> read_function(Range function) {
    Scope scope;
    return for_each_field(file_, function, [&](const Field& field, Range value) -> Result<> {
      if (field.key == key_of(1, kBytes)) scope.prefix = fmt::format("{}/", CKPTDB_TRY(read_short(file_, value)));
      return field.key == key_of(7, kBytes) ? read_node(value, scope) : Result<>();
    });
  }

  Result<> read_graph(Range graph, const Scope& scope) {
    if (scope.depth > kDeepestSubgraph)
      return fail(Cause::limit, fmt::format("Its subgraphs are nested over the limit of {} deep", kDeepestSubgraph));
    return for_each_field(file_, graph, [&](const Field& field, Range value) -> Result<> {
      if (field.key == key_of(1, kBytes)) return read_node(value, scope);
      if (field.key == key_of(15, kBytes)) return read_sparse(value, scope);
      if (field.key != key_of(5, kBytes)) return {};
      return add(CKPTDB_TRY(read_tensor(file_, value, model_.text)), Origin::initializer, scope);
    });
  }

  Result<> read_sparse(Range sparse, const Scope& scope) {
    return for_each_field(file_, sparse, [&](const Field& field, Range value) -> Result<> {
      const bool has_values = field.key == key_of(1, kBytes);
      if (!has_values && field.key != key_of(2, kBytes)) return {};
      return add(CKPTDB_TRY(read_tensor(file_, value, model_.text)),
                 has_values ? Origin::sparse_values : Origin::constant, scope);
    });
  }

  // Protobuf writes fields in the order of their numbers, so a node's first output is known before its attributes.
  Result<> read_node(Range node, const Scope& scope) {
    std::vector<std::string> inputs;
    std::string output;
    std::string operation;
    const auto read_field = [&](const Field& field, Range value) -> Result<> {
      if (field.key == key_of(1, kBytes) && inputs.size() < kInputsLookedAt)
        inputs.emplace_back(CKPTDB_TRY(read_short(file_, value)));
      if (field.key == key_of(2, kBytes) && output.empty()) output = CKPTDB_TRY(read_short(file_, value));
      if (field.key == key_of(4, kBytes)) operation = CKPTDB_TRY(read_short(file_, value));
      if (field.key == key_of(7, kBytes))
        model_.has_classical_operators |= CKPTDB_TRY(read_short(file_, value)) == "ai.onnx.ml";
      return field.key == key_of(5, kBytes) ? read_attribute(value, output, scope) : Result<>();
    };
    CKPTDB_TRY(for_each_field(file_, node, read_field));
    for (std::size_t i = 0; i < inputs.size(); ++i) note(inputs[i], use_of_input(operation, i));
    if (operation == "Softmax" && !inputs.empty() && inputs.front() == last_sum_.output) {
      for (const std::string& term : last_sum_.inputs) note(term, Use::on_scores);
    }
    if (is_one_of(operation, {"Add", "Where"})) last_sum_ = {std::move(inputs), std::move(output)};
    return check_limits();
  }

  void note(std::string_view input, Use use) {
    if (use == Use::unknown) return;
    Use& known = uses_[model_.text.keep(input)];
    known = std::max(known, use);
  }

  Result<> read_attribute(Range attribute, std::string_view output, const Scope& scope) {
    std::string name;
    return for_each_field(file_, attribute, [&](const Field& field, Range value) -> Result<> {
      if (field.key == key_of(1, kBytes)) name = CKPTDB_TRY(read_short(file_, value));
      if (field.key == key_of(6, kBytes) || field.key == key_of(11, kBytes))
        return read_graph(value, {fmt::format("{}{}/{}/", scope.prefix, output, name), scope.depth + 1});
      if (field.key != key_of(5, kBytes) && field.key != key_of(10, kBytes)) return {};
      Tensor tensor = CKPTDB_TRY(read_tensor(file_, value, model_.text));
      const bool is_array_of_reals =
          tensor.type != nullptr && tensor.type->is_real() && model::element_count(tensor.shape) > 1;
      if (!is_array_of_reals && !tensor.external_file) return check_limits();
      tensor.name = model_.text.keep(output);
      return add(tensor, Origin::constant, scope);
    });
  }

  Result<> add(const Tensor& tensor, Origin origin, const Scope& scope) {
    std::string_view key = model_.text.keep(escape_bytes(scope.prefix + std::string(tensor.name)));
    // Names should differ, but nothing enforces it.
    while (const std::size_t earlier = times_used_[key]++) key = model_.text.keep(fmt::format("{}#{}", key, earlier));
    model_.tensors.push_back({key, tensor, origin});
    return check_limits();
  }

  [[nodiscard]] Result<> check_limits() const {
    if (std::max(model_.tensors.size(), uses_.size()) <= limits::kLeaves &&
        model_.text.bytes() <= limits::kLeafKeyBytes)
      return {};
    return fail(Cause::limit, "The model is over the limit on the number of tensors, or on the size of their names");
  }

  RangedReader& file_;
  Model model_;
  std::uint64_t version_ = 0;
  bool has_graph_ = false;
  bool has_operator_sets_ = false;
  std::map<std::string, std::string> settings_;
  std::size_t settings_bytes_ = 0;
  Sum last_sum_;
  std::unordered_map<std::string_view, Use> uses_;
  std::unordered_map<std::string_view, std::size_t> times_used_;
};

}  // namespace

Result<Model> read_model(RangedReader& file) { return ModelReader(file).read(); }

}  // namespace ckptdb::onnx
