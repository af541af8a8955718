#include "formats/pickled/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "decode/pickle/values.h"
#include "decode/values/element.h"
#include "decode/values/tensor.h"
#include "formats/tensor_file.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::pickled {
namespace {

using Place = pickle::Storage::Place;

tl::unexpected<Error> bad_array(Cause cause, const pickle::Tensor& tensor, std::string_view why) {
  return fail(cause, fmt::format("The tensor {} {}", joined(tensor.keys, "/"), why));
}

values::Block block_of(const pickle::Tensor& array) {
  const values::Extents origin(array.shape->size());
  values::Extents order(origin.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t axis) { return array.strides[axis]; });
  values::Block block = values::box_of(*array.shape, origin, *array.shape, order);
  block.is_big_endian = array.is_big_endian;
  return block;
}

// For a NumPy array whose bytes are not in the file as they are in memory.
Result<> decode_array(RangedReader& input, const pickle::Tensor& array, const pickle::Storage& storage,
                      formats::ValueSink& sink) {
  const std::optional<formats::SampleSize> sample = sink.sample_size();
  const std::int64_t piece_bytes = sample ? sample->window_bytes : 1 << 20;
  if (array.value_type.starts_with("torch")) {
    return bad_array(Cause::unsupported, array, "is in a storage that is itself pickled as text");
  }
  values::Tensor* tensor =
      sink.tensor(array.keys, {std::string(*array.dtype), {array.shape->begin(), array.shape->end()}});
  if (tensor == nullptr || storage.bytes == 0) return {};
  values::BlockWriter writer(*tensor, block_of(array));
  std::int64_t left = storage.bytes.value_or(0);
  std::string decoded;
  for (std::int64_t at = storage.extent.offset, end = at + storage.extent.length; at < end;) {
    std::string_view piece = CKPTDB_TRY(input.read(at, std::min(piece_bytes, end - at)));
    auto used = std::ssize(piece);
    if (storage.place == Place::in_text) {
      decoded.clear();
      used = static_cast<std::int64_t>(pickle::append_latin1(decoded, piece));
      piece = decoded;
    }
    left -= std::ssize(piece);
    if (used == 0 || left < 0) break;
    writer.write(piece);
    sink.count_bytes(used);
    at += used;
    if (!sample) continue;
    writer.finish();
    return {};
  }
  if (left != 0) return bad_array(Cause::corrupt, array, "has data that does not fit its shape");
  writer.finish();
  return {};
}

Result<std::string> bytes_of_scalar(RangedReader& file, torch::Archive& archive, const pickle::Tensor& tensor) {
  const pickle::Storage& storage = archive.contents.storages[*tensor.storage];
  if (storage.place == Place::outside) {
    if (CKPTDB_TRY(torch::read_byte_order(file, archive))) return "";
    const formats::StoredTensor stored = CKPTDB_TRY(locate(file, archive, tensor, false));
    return stored.deflated ? "" : std::string(CKPTDB_TRY(file.read(stored.offset, tensor.item_bytes)));
  }
  RangedReader& input = archive.inflated ? *archive.inflated : file;
  if (storage.extent.length > 2 * tensor.item_bytes) return "";
  const std::string_view saved = CKPTDB_TRY(input.read(storage.extent.offset, storage.extent.length));
  std::string bytes;
  storage.place == Place::in_text ? void(pickle::append_latin1(bytes, saved)) : void(bytes = saved);
  return bytes;
}

}  // namespace

std::vector<model::Scalar> read_scalars(const storage::File& file, RangedReader& reader, torch::Archive& archive) {
  std::vector<model::Scalar> scalars;
  if (archive.contents.error || archive.contents.damage) return scalars;
  model::ScalarPicker picker(name_of(file.location()));
  for (const pickle::Tensor& tensor : archive.contents.tensors) {
    if (!tensor.is_strided || !tensor.dtype || !tensor.shape->empty() || tensor.is_big_endian ||
        !picker.wants(tensor.keys))
      continue;
    const Result<std::string> bytes = bytes_of_scalar(reader, archive, tensor);
    if (!bytes && model::is_storage_fault(bytes.error().cause)) {
      archive.contents.error = bytes.error();
      break;
    }
    const auto number = values::number_in(bytes.value_or(""), *tensor.dtype);
    if (number) scalars.push_back({{tensor.keys.begin(), tensor.keys.end()}, *number});
  }
  return scalars;
}

Result<formats::StoredTensor> locate(RangedReader& file, const torch::Archive& archive, const pickle::Tensor& tensor,
                                     bool is_big_endian) {
  const pickle::Storage& storage = archive.contents.storages[*tensor.storage];
  formats::StoredTensor stored{.keys = tensor.keys,
                               .dtype = tensor.dtype.value_or(""),
                               .shape = *tensor.shape,
                               .offset = storage.extent.offset,
                               .strides = tensor.strides,
                               .is_big_endian = storage.place == Place::outside ? is_big_endian : tensor.is_big_endian};
  if (const zip::Member* member = archive.members.empty() ? nullptr : archive.members[*tensor.storage]) {
    if (member->is_encrypted || (member->method != zip::Method::stored && member->method != zip::Method::deflated)) {
      return bad_array(Cause::unsupported, tensor, "is encrypted, or compressed in an unknown way");
    }
    stored.offset = CKPTDB_TRY(zip::data_offset(file, *member));
    if (member->method == zip::Method::deflated)
      stored.deflated = {std::exchange(stored.offset, 0), member->packed_bytes};
    if (tensor.offset == 0 && times(model::element_count(stored.shape), tensor.item_bytes) == member->bytes &&
        values::element_of(stored.dtype).encoding != values::Encoding::opaque)
      stored.crc = member->crc;
  }
  stored.offset = saturating_plus(stored.offset, times(tensor.offset, tensor.item_bytes).value_or(0));
  return stored;
}

Result<> read_values(const storage::File& file, RangedReader& reader, torch::Archive& archive,
                     formats::ValueSink& sink) {
  const pickle::Contents& contents = archive.contents;
  if (contents.error || contents.damage) return fail(contents.error ? *contents.error : *contents.damage);
  const bool is_big_endian = CKPTDB_TRY(torch::read_byte_order(reader, archive));
  const auto report = [&](Error error) {
    error.location = file.location();
    sink.report(error);
  };

  std::vector<pickle::Tensor> tensors = contents.tensors;
  std::erase_if(tensors, [](const pickle::Tensor& tensor) { return !tensor.is_strided || !tensor.dtype; });
  formats::keep_sampled_tensors(tensors, sink, &pickle::Tensor::keys);
  std::vector<formats::StoredTensor> plain;
  std::set<std::string, std::less<>> verified;  // The names of the members that their tensors cover.
  for (const pickle::Tensor& tensor : tensors) {
    const pickle::Storage& storage = contents.storages[*tensor.storage];
    if (storage.place == Place::in_text || (storage.place == Place::in_pickle && archive.inflated)) {
      const Result<> decoded = decode_array(archive.inflated ? *archive.inflated : reader, tensor, storage, sink);
      if (!decoded) report(decoded.error());
    } else if (Result<formats::StoredTensor> stored = locate(reader, archive, tensor, is_big_endian)) {
      plain.push_back(*stored);
      if (stored->crc != 0) verified.emplace(archive.members[*tensor.storage]->name);
    } else {
      report(stored.error());
    }
  }
  formats::read_tensors(file, std::move(plain), sink);
  if (sink.finishes_item() && !archive.directory.members.empty()) {
    std::erase_if(archive.directory.members,
                  [&](const zip::Member& one) { return one.crc == 0 || verified.contains(one.name); });
    formats::check_zip_members(file, std::move(archive.directory), sink);
  }
  return {};
}

}  // namespace ckptdb::pickled
