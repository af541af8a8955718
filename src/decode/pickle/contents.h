#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "decode/pickle/document.h"
#include "model/tree.h"
#include "util/result.h"

// The PyTorch tensors and the NumPy and JAX arrays in a pickle.
namespace ckptdb::pickle {

// The bytes that one or more tensors are views of.
struct Storage {
  enum class Place : std::uint8_t {
    outside,    // A persistent id refers to it, and the container knows where it is.
    in_pickle,  // It is a byte string.
    in_text,    // Protocol 2 has no byte strings, and writes each byte as a character in UTF-8.
  };

  Place place = Place::outside;
  std::string_view key{};  // Only if it is outside.
  Amount bytes{};
  Extent extent{};  // Where it lies. The container fills this in for one that is outside.
};

// Says that a tensor is in the `state` of a PyTorch optimizer.
struct OptimizerSlot {
  std::uint32_t optimizer = 0;  // Counts the pickle's optimizers.
  std::uint32_t weight = 0;     // Counts that optimizer's weights.
  model::Text weight_name{};    // Only where the optimizer itself records it.
  model::Text name{};           // Such as `exp_avg`.
};

struct Tensor {
  std::span<const std::string_view> keys{};
  std::string_view value_type{};
  model::Text dtype{};
  std::optional<model::Shape> shape{};
  std::optional<model::Shape> local_shape{};  // Of this file's slice, where the whole lies in several files.

  std::optional<std::uint32_t> storage{};  // Into Contents::storages.
  bool is_strided = false;                 // The storage holds its elements as the next fields say.
  bool is_big_endian = false;
  std::int64_t item_bytes = 0;
  std::int64_t offset = 0;  // This and the strides count elements.
  model::Shape strides{};

  bool is_scalar = false;         // A NumPy scalar.
  bool is_parameter = false;      // An `nn.Parameter`. A state dict has plain tensors.
  bool is_in_state_dict = false;  // Its dict has the `_metadata` that `state_dict()` gives it.
  bool is_in_module = false;
  bool is_buffer = false;  // Only a whole module says so.
  bool is_alias = false;   // The file says that another tensor is the same weight.
  bool is_in_optax_state = false;
  std::optional<OptimizerSlot> slot{};

  // How many bytes of its storage it needs.
  [[nodiscard]] Amount end_byte() const;
};

class Storages {
 public:
  [[nodiscard]] std::size_t size() const { return all_.size(); }
  [[nodiscard]] const Storage& operator[](std::size_t index) const { return all_[index]; }
  [[nodiscard]] Storage& operator[](std::size_t index) { return all_[index]; }

  [[nodiscard]] std::optional<std::uint32_t> find(std::string_view key) const;

  // One that is outside must have a new key.
  std::uint32_t add(const Storage& storage);

 private:
  std::vector<Storage> all_;
  std::vector<std::uint32_t> by_number_;  // A zip's keys count from 0, and need no hashing.
  std::unordered_map<std::string_view, std::uint32_t> by_key_;
};

struct Contents {
  std::vector<Tensor> tensors;              // In the order in which they were saved.
  Storages storages;                        // Also those that no listed tensor uses.
  std::vector<std::string_view> text_keys;  // The root's entries that are strings, such as a framework's version.
  bool has_other_values = false;            // It also holds values that are not listed, such as an epoch.
  bool has_optimizer = false;               // It holds a PyTorch optimizer, whose state may have no tensors.
  bool has_closed_objects = false;          // It holds a table or an estimator, whose arrays are not listed.
  std::string plain_values;                 // See plain_values.h. list_contents() leaves it empty.
  std::optional<Error> error;               // Some tensors are not listed.
  std::optional<Error> damage;              // The data of some is missing or cut short.
  Arena text;                               // Owns what the views point to.
};

// Python's own numbers, strings and empty containers are not listed. Of a whole module, only the parameters and
// buffers are, each under the dotted key that it has in a state dict.
Contents list_contents(const Document& document);

// Sets `damage` if a tensor reaches past its storage.
void check_sizes(Contents& contents);

}  // namespace ckptdb::pickle
