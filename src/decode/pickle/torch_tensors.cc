#include <algorithm>
#include <array>

#include "decode/pickle/reader.h"
#include "decode/pickle/tensor_reader.h"
#include "decode/pickle/values.h"
#include "model/raw_tree.h"
#include "util/text.h"

namespace ckptdb::pickle {
namespace {

constexpr std::string_view kTorchTensor = "torch.Tensor";

struct StorageType {
  std::string_view name;
  model::Text dtype;
  std::int64_t item_bytes;
};

// A quantised storage holds plain integers, and its scale is an argument of the tensor.
constexpr auto kStorageTypes = std::to_array<StorageType>({
    {"FloatStorage", "float32", 4},
    {"BFloat16Storage", "bfloat16", 2},
    {"HalfStorage", "float16", 2},
    {"LongStorage", "int64", 8},
    {"UntypedStorage", std::nullopt, 1},
    {"ByteStorage", "uint8", 1},
    {"DoubleStorage", "float64", 8},
    {"IntStorage", "int32", 4},
    {"ShortStorage", "int16", 2},
    {"CharStorage", "int8", 1},
    {"BoolStorage", "bool", 1},
    {"ComplexFloatStorage", "complex64", 8},
    {"ComplexDoubleStorage", "complex128", 16},
    {"QInt8Storage", "int8", 1},
    {"QUInt8Storage", "uint8", 1},
    {"QInt32Storage", "int32", 4},
    {"QUInt4x2Storage", std::nullopt, 1},
    {"QUInt2x4Storage", std::nullopt, 1},
    {"_UntypedStorage", std::nullopt, 1},
});

// The id is ("storage", type, key, device, count), and the legacy form adds a view of the storage.
enum IdField : std::uint8_t { kTag, kType, kKey, kDevice, kCount, kView };

bool is_storage_id(Value id) { return id.at(kTag).text() == "storage" && id.at(kKey).is_string(); }

const StorageType* type_of(Value id) {
  const auto* found = std::ranges::find(kStorageTypes, id.at(kType).name(), &StorageType::name);
  return found != kStorageTypes.end() ? found : nullptr;
}

Amount bytes_of(Value id) {
  const StorageType* type = type_of(id);
  const Amount count = id.at(kCount).integer();
  return type != nullptr && count >= 0 ? times(count, type->item_bytes) : std::nullopt;
}

// Each rank saves its own slice of these.
bool is_distributed(Value type) {
  return type.module().starts_with("torch.distributed") && is_one_of(type.name(), {"DTensor", "ShardedTensor"});
}

}  // namespace

TensorReader::TensorReader(const Document& document, Contents& contents, std::string_view key_prefix)
    : contents_(contents), key_prefix_(key_prefix) {
  for (Ref ref = 0; ref < document.nodes.size(); ++ref) {
    if (document.nodes[ref].kind != Kind::persistent_id) continue;
    const Value id = Value(document, ref).id();
    if (!is_storage_id(id) || contents.storages.find(key_of(id))) continue;
    contents.storages.add({.key = contents.text.keep(key_of(id)), .bytes = bytes_of(id)});
  }
}

std::string TensorReader::key_of(Value id) const { return std::string(key_prefix_).append(id.at(kKey).text()); }

std::optional<Tensor> TensorReader::read(Value value, int wrappers_left) {
  if (value.kind() == Kind::persistent_id) {
    const std::optional<StorageRef> bare = read_storage(value);
    if (!bare) return std::nullopt;
    return Tensor{.value_type = "torch.Storage", .dtype = bare->dtype, .storage = bare->index};
  }
  const Value callable = value.callable();
  if (callable.module().starts_with("torch")) return read_torch(callable, value.arguments(), wrappers_left);
  return read_numpy(value);
}

std::optional<Tensor> TensorReader::read_torch(Value callable, Value arguments, int wrappers_left) {
  const std::string_view name = callable.name();
  const Tensor unknown{.value_type = kTorchTensor};
  if (is_one_of(name, {"_rebuild_tensor_v2", "_rebuild_tensor", "_rebuild_qtensor"})) {
    return read_strided(arguments, false);
  }
  if (name == "_rebuild_tensor_v3") return read_strided(arguments, true);
  if (is_distributed(callable) || name == "UninitializedParameter") return unknown;
  if (!name.starts_with("_rebuild_") && name != "Parameter") return std::nullopt;
  if (wrappers_left == 0) return unknown;

  if (name == "Parameter" || name.starts_with("_rebuild_parameter") || name.starts_with("_rebuild_device_tensor")) {
    Tensor wrapped = read(arguments.at(0), wrappers_left - 1).value_or(unknown);
    wrapped.is_parameter = !name.starts_with("_rebuild_device_tensor");
    return wrapped;
  }
  if (name.starts_with("_rebuild_from_type")) return read_subclass(arguments, wrappers_left - 1);
  if (name == "_rebuild_sparse_tensor") return read_sparse(arguments, wrappers_left - 1);
  const bool is_subclass = name == "_rebuild_wrapper_subclass";
  if (!is_subclass && name != "_rebuild_meta_tensor_no_storage") return unknown;
  const std::size_t first = is_subclass ? 1 : 0;
  return Tensor{.value_type = kTorchTensor,
                .dtype = torch_dtype(arguments.at(first), contents_.text),
                .shape = as_shape(arguments.at(first + 1), contents_.text)};
}

// The arguments are the storage, offset, shape and strides. The seventh may be the dtype.
Tensor TensorReader::read_strided(Value arguments, bool has_dtype) {
  Tensor tensor{.value_type = kTorchTensor, .shape = as_shape(arguments.at(2), contents_.text)};
  if (has_dtype) tensor.dtype = torch_dtype(arguments.at(6), contents_.text);
  const std::optional<StorageRef> storage = read_storage(arguments.at(0));
  if (!storage) return tensor;
  tensor.storage = storage->index;
  if (!has_dtype) tensor.dtype = storage->dtype;
  // A last argument says that the stored values are still to be conjugated or negated.
  if (!tensor.dtype || arguments.at(has_dtype ? 7 : 6).entry_count() > 0) return tensor;

  const Amount item_bytes = has_dtype ? model::dtype_bytes(*tensor.dtype) : storage->item_bytes;
  const Amount offset = plus(arguments.at(1).integer(), storage->offset);
  const std::optional<model::Shape> strides = as_shape(arguments.at(3), contents_.text);
  if (!item_bytes || offset < 0 || !tensor.shape || !strides || strides->size() != tensor.shape->size()) return tensor;
  tensor.is_strided = true;
  tensor.item_bytes = *item_bytes;
  tensor.offset = *offset;
  tensor.strides = *strides;
  return tensor;
}

// After the layout comes a tuple of one or two tensors of indices, the values and the shape.
Tensor TensorReader::read_sparse(Value arguments, int wrappers_left) {
  const Value parts = arguments.at(1);
  const std::size_t values_at = arguments.at(0).arguments().at(0).text() == "torch.sparse_coo" ? 1 : 2;
  const Tensor values = read(parts.at(values_at), wrappers_left).value_or(Tensor{});
  return {.value_type = "torch.sparse",
          .dtype = values.dtype,
          .shape = as_shape(parts.at(values_at + 1), contents_.text),
          .storage = values.storage};
}

// The arguments are a function, the subclass, that function's arguments and the attributes.
Tensor TensorReader::read_subclass(Value arguments, int wrappers_left) {
  Tensor tensor =
      read_torch(arguments.at(0), arguments.at(2), wrappers_left).value_or(Tensor{.value_type = kTorchTensor});
  if (!is_distributed(arguments.at(1))) return tensor;
  const Value attributes = arguments.at(3).kind() == Kind::tuple ? arguments.at(3).at(1) : arguments.at(3);
  constexpr std::size_t kMostAttributes = 64;
  Tensor local;
  if (attributes.entry_count() <= kMostAttributes)
    local = read(attributes["_local_tensor"], wrappers_left).value_or(local);
  return {.value_type = "torch.DTensor", .dtype = tensor.dtype, .local_shape = local.shape, .storage = local.storage};
}

std::optional<TensorReader::StorageRef> TensorReader::read_storage(Value storage) {
  if (storage.callable().name() == "_load_from_bytes") return read_embedded_storage(storage.arguments().at(0));
  const Value id = storage.id();
  if (!is_storage_id(id)) return std::nullopt;
  StorageRef found{.index = contents_.storages.find(key_of(id)).value()};
  if (const StorageType* type = type_of(id)) {
    found.dtype = type->dtype;
    found.item_bytes = type->item_bytes;
  }
  found.offset = id.at(kView).at(1).integer().value_or(0);
  return found;
}

// Python's own `pickle.dump` writes each storage as a whole file in the legacy form, whose fourth pickle is its id.
std::optional<TensorReader::StorageRef> TensorReader::read_embedded_storage(Value payload) {
  const bool is_text = payload.kind() == Kind::object;
  const Value string = is_text ? payload.arguments().at(0) : payload;
  RangedReader input{Buffer(kept_bytes(payload))};
  Pickle pickle;
  for (int i = 0; i < 4 && !pickle.error; ++i) pickle = read_pickle(input, pickle.end);
  const Value id = pickle.document.root().id();
  if (pickle.error || !is_storage_id(id) || !bytes_of(id)) return std::nullopt;

  Storage storage{.place = Storage::Place::in_text, .bytes = bytes_of(id), .extent = string.extent()};
  if (!is_text) {
    const std::int64_t length = std::min(*storage.bytes, storage.extent.length);
    storage.place = Storage::Place::in_pickle;
    storage.extent = {storage.extent.offset + storage.extent.length - length, length};
  }
  return StorageRef{inline_storage(payload, storage), type_of(id)->dtype, type_of(id)->item_bytes};
}

}  // namespace ckptdb::pickle
