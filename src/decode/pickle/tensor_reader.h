#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "decode/pickle/contents.h"

namespace ckptdb::pickle {

// Recognises the calls that rebuild a tensor or an array. One whose arguments are not as expected gives a tensor of
// unknown shape, so that no total leaves it out unnoticed.
class TensorReader {
 public:
  // Adds the storages of all the document's persistent ids to `contents`. Where two documents number their storages
  // alike, `key_prefix` tells them apart.
  TensorReader(const Document& document, Contents& contents, std::string_view key_prefix = {});

  // The tensor that `value` is, without its keys.
  std::optional<Tensor> read(Value value) { return read(value, kMostWrappers); }

 private:
  // A Parameter wraps a tensor, and a subclass may wrap that. A wrapper that holds itself must end somewhere.
  static constexpr int kMostWrappers = 4;

  struct StorageRef {
    std::uint32_t index;
    model::Text dtype;  // An untyped storage has none.
    std::int64_t item_bytes;
    std::int64_t offset = 0;  // Of a view of the storage, in elements.
  };

  std::optional<Tensor> read(Value value, int wrappers_left);

  // torch_tensors.cc
  [[nodiscard]] std::string key_of(Value id) const;
  std::optional<Tensor> read_torch(Value callable, Value arguments, int wrappers_left);
  Tensor read_strided(Value arguments, bool has_dtype);
  Tensor read_sparse(Value arguments, int wrappers_left);
  Tensor read_subclass(Value arguments, int wrappers_left);
  std::optional<StorageRef> read_storage(Value storage);
  std::optional<StorageRef> read_embedded_storage(Value payload);

  // numpy_arrays.cc
  std::optional<Tensor> read_numpy(Value object);
  std::optional<Tensor> read_array(Value object, Value shape, Value dtype, bool is_fortran_order, Value payload);
  std::uint32_t inline_storage(Value owner, const Storage& storage);

  Contents& contents_;
  std::string_view key_prefix_;
  std::unordered_map<Ref, std::uint32_t> inline_storages_;
};

}  // namespace ckptdb::pickle
