#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/keras/weights_file.h"
#include "model/role.h"

// Finds the variables in Keras's two layouts of an HDF5 file, and tells weights from other state.
namespace ckptdb::keras {

struct Variable {
  std::string_view path;  // This and the next point into a WeightsFile.
  const hdf5::Dataset* dataset;
  std::size_t file;  // The position of its file in the item.
  std::optional<std::string_view> dtype;

  model::Role role = model::Role::other;
  std::string name{};  // Empty if it has none.
  std::string slot{};
  std::string submodel{};  // The part of the model that holds it, with every name that this part has.

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return dataset->shape; }
  [[nodiscard]] bool is_integer() const { return dtype && (dtype->starts_with("int") || dtype->starts_with("uint")); }
  [[nodiscard]] bool is_count() const { return is_integer() && shape().empty(); }
};

struct Variables {
  std::vector<Variable> all;
  bool is_count_unknown = false;  // The file does not show how many weights some variables are.
};

// The slot of an optimizer's count of its updates.
constexpr std::string_view kIterations = "iterations";

// One for each dataset, with no role yet.
std::vector<Variable> list_variables(std::span<const WeightsFile> files);

// For the layout of `.keras` and `.weights.h5`, in which a layer's variables have only numbers.
void name_numbered(std::span<const WeightsFile> files, Variables& variables);

// For the legacy layout, which lists its layers and their weights. It fails if one of those is absent.
bool is_legacy(const WeightsFile& file);
Result<> name_listed(WeightsFile& file, Variables& variables);

// The role of a variable of a layer, from its own name, which may be empty, and its type.
model::Role role_in_layer(std::string_view name, const Variable& variable);

// Whether a variable is a matrix of bytes, as a quantised kernel is.
bool is_quantised(const Variable& variable);

// Gives the role `ema` or `copy` to a submodel that is named so, and has the shapes of another.
void mark_repeated_submodels(std::vector<Variable>& variables);

}  // namespace ckptdb::keras
