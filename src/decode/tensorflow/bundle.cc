#include "decode/tensorflow/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <tuple>

#include "decode/tensorflow/table.h"
#include "model/raw_tree.h"
#include "util/limits.h"
#include "util/protobuf.h"
#include "util/utf8.h"

namespace ckptdb::tensorflow {
namespace {

using protobuf::Field;
using protobuf::kBytes;
using protobuf::key_of;
using protobuf::kVarint;
using protobuf::last_field;

// By TensorFlow's number for each type. The quantised types, such as `qint8`, are stored as plain integers.
constexpr auto kDtypes = std::to_array<std::string_view>({"",
                                                          "float32",
                                                          "float64",
                                                          "int32",
                                                          "uint8",
                                                          "int16",
                                                          "int8",
                                                          "",
                                                          "complex64",
                                                          "int64",
                                                          "bool",
                                                          "int8",
                                                          "uint8",
                                                          "int32",
                                                          "bfloat16",
                                                          "int16",
                                                          "uint16",
                                                          "uint16",
                                                          "complex128",
                                                          "float16",
                                                          "",
                                                          "",
                                                          "uint32",
                                                          "uint64",
                                                          "float8_e5m2",
                                                          "float8_e4m3fn",
                                                          "float8_e4m3fnuz",
                                                          "float8_e4m3b11fnuz",
                                                          "float8_e5m2fnuz",
                                                          "int4",
                                                          "uint4",
                                                          "int2",
                                                          "uint2"});
constexpr std::uint64_t kStringType = 7;
constexpr std::uint64_t kVariantType = 21;

constexpr std::int64_t kWholeAxis = -1;

// A BundleEntryProto.
struct Entry {
  std::uint64_t type = 0;
  std::vector<std::int64_t> shape;
  Slice stored;
  std::vector<std::string_view> slices;
};

bool read_shape(std::string_view message, std::vector<std::int64_t>& shape) {
  const bool is_message = protobuf::for_each_field(message, [&](const Field& axis) {
    if (axis.key == key_of(2, kBytes) && shape.size() <= limits::kRank)
      shape.push_back(static_cast<std::int64_t>(last_field(axis.bytes, key_of(1, kVarint)).number));
  });
  // The limit leaves room for the widest element, even where another axis is empty.
  Amount bytes = 16;
  for (const std::int64_t extent : shape)
    bytes = extent < 0 ? std::nullopt : times(bytes, std::max<std::int64_t>(extent, 1));
  return is_message && bytes && shape.size() <= limits::kRank;
}

std::optional<Entry> read_entry(std::string_view message) {
  Entry entry;
  std::string_view shape;
  const bool is_message = protobuf::for_each_field(message, [&](const Field& field) {
    const auto number = static_cast<std::int64_t>(field.number);
    if (field.key == key_of(1, kVarint)) entry.type = field.number;
    if (field.key == key_of(2, kBytes)) shape = field.bytes;
    if (field.key == key_of(3, kVarint)) entry.stored.shard = number;
    if (field.key == key_of(4, kVarint)) entry.stored.offset = number;
    if (field.key == key_of(5, kVarint)) entry.stored.bytes = number;
    if (field.key == key_of(6, protobuf::kFixed32)) entry.stored.masked_crc = static_cast<std::uint32_t>(number);
    if (field.key == key_of(7, kBytes) && entry.slices.size() <= limits::kLeaves) entry.slices.push_back(field.bytes);
  });
  return is_message && read_shape(shape, entry.shape) ? std::optional(std::move(entry)) : std::nullopt;
}

// In TensorFlow's OrderedCode, a number of N bytes starts with N one bits. The only negative one here is kWholeAxis.
void append_ordered(std::string& key, std::int64_t number) {
  if (number < 0) return key.push_back('\x7f');
  const auto bits = static_cast<std::uint64_t>(number);
  const int length = static_cast<int>(std::bit_width(bits)) / 7 + 1;
  for (int i = 0; i < length; ++i) {
    const int shift = 8 * (length - 1 - i);
    const unsigned ones = 0xff00U >> std::clamp(length - 8 * i, 0, 8);
    key.push_back(static_cast<char>((shift < 64 ? bits >> shift : 0) | ones));
  }
}

// The start of the keys of a tensor's slices. Each goes on with the start and the length along each axis.
std::string start_of_slice_keys(const Tensor& tensor) {
  std::string key(1, '\0');
  for (const char c : tensor.key) {
    key.push_back(c);
    if (c == '\0' || c == '\xff') key.push_back(static_cast<char>(~c));
  }
  key.append({'\0', '\1'});
  if (!tensor.shape.empty()) key.push_back('\1');
  key.push_back(static_cast<char>(tensor.shape.size()));
  return key;
}

class BundleReader {
 public:
  Result<Bundle> read(std::string_view index) && {
    CKPTDB_TRY(for_each_row(index, [&](std::string_view key, std::string_view value) { return add_row(key, value); }));
    if (!last_key_) return fail(Cause::corrupt, "The index has no header");
    std::ranges::sort(bundle_.slices, {},
                      [](const Slice& one) { return std::tuple(one.shard, one.offset, one.bytes); });
    const auto overlap = std::ranges::adjacent_find(
        bundle_.slices, [](const Slice& a, const Slice& b) { return a.shard == b.shard && a.end() > b.offset; });
    if (overlap != bundle_.slices.end()) return corrupt(bundle_.tensors[overlap->tensor].key, "overlaps another");
    return std::move(bundle_);
  }

 private:
  struct Row {
    std::string_view key;
    std::string_view value;
  };

  static tl::unexpected<Error> corrupt(std::string_view key, std::string_view fault) {
    return fail(Cause::corrupt, fmt::format("The tensor {} {}", escape_bytes(key), fault));
  }

  Result<> count_against_limits(std::string_view key) {
    key_bytes_ += key.size();
    if (bundle_.tensors.size() + slice_rows_.size() < limits::kLeaves && bundle_.slices.size() < limits::kLeaves &&
        key_bytes_ <= limits::kLeafKeyBytes)
      return {};
    return fail(Cause::limit, "The index is over the limit on the number of tensors, or on the size of their names");
  }

  // The header comes first, and the slices come before all tensors.
  Result<> add_row(std::string_view key, std::string_view value) {
    if (last_key_ ? key <= *last_key_ : !key.empty())
      return fail(Cause::corrupt, "The keys of the index are out of order, or it has no header");
    CKPTDB_TRY(count_against_limits(key));
    key = *(last_key_ = bundle_.text.keep(key));
    if (key.empty()) return read_header(value);
    if (key.front() != '\0') return add_tensor(key, value);
    slice_rows_.push_back({key, value});
    return {};
  }

  Result<> read_header(std::string_view header) {
    bundle_.shard_count = static_cast<std::int64_t>(last_field(header, key_of(1, kVarint)).number);
    if (last_field(header, key_of(2, kVarint)).number != 0) return fail(Cause::unsupported, "The bundle is big-endian");
    const std::uint64_t least_reader =
        last_field(last_field(header, key_of(3, kBytes)).bytes, key_of(2, kVarint)).number;
    if (least_reader <= 1) return {};
    return fail(Cause::unsupported, fmt::format("The bundle needs a reader of version {}", least_reader));
  }

  Result<> add_tensor(std::string_view key, std::string_view value) {
    std::optional<Entry> entry = read_entry(value);
    if (!entry) return corrupt(key, "has a malformed entry");
    Tensor& tensor = bundle_.tensors.emplace_back(Tensor{.key = key, .shape = bundle_.text.keep(entry->shape)});
    if (entry->type < kDtypes.size() && !kDtypes[entry->type].empty()) tensor.dtype = kDtypes[entry->type];
    if (entry->type == kStringType) tensor.layout = Layout::strings;
    if (entry->type == kVariantType) tensor.layout = Layout::variants;
    for (const std::string_view slice : entry->slices) CKPTDB_TRY(add_slice_of_partition(tensor, slice));
    if (!entry->slices.empty()) return {};
    entry->stored.origin = std::span(kZeros).first(tensor.shape.size());
    entry->stored.extents = tensor.shape;
    return add_slice(tensor, entry->stored);
  }

  Result<> add_slice_of_partition(Tensor& tensor, std::string_view box) {
    std::string key = start_of_slice_keys(tensor);
    std::vector<std::int64_t> origin;
    std::vector<std::int64_t> extents;
    bool fits = true;
    protobuf::for_each_field(box, [&](const Field& axis) {
      fits = fits && axis.key == key_of(1, kBytes) && origin.size() < tensor.shape.size();
      if (!fits) return;
      const std::int64_t whole = tensor.shape[origin.size()];
      const Field length = last_field(axis.bytes, key_of(2, kVarint));
      origin.push_back(static_cast<std::int64_t>(last_field(axis.bytes, key_of(1, kVarint)).number));
      extents.push_back(length.key != 0 ? static_cast<std::int64_t>(length.number) : whole);
      fits = origin.back() >= 0 && extents.back() >= 0 && origin.back() <= whole - extents.back();
      append_ordered(key, origin.back());
      append_ordered(key, length.key != 0 ? extents.back() : kWholeAxis);
    });
    CKPTDB_TRY(count_against_limits(key));
    if (!fits || origin.size() != tensor.shape.size()) return corrupt(tensor.key, "has a slice outside its shape");
    const auto row = std::ranges::lower_bound(slice_rows_, std::string_view(key), {}, &Row::key);
    const bool is_listed = row != slice_rows_.end() && row->key == key;
    // Taking the value keeps a second slice from using the same row.
    std::optional<Entry> entry = is_listed ? read_entry(std::exchange(row->value, {})) : std::nullopt;
    if (!entry || entry->shape != extents) return corrupt(tensor.key, "has a slice that the index does not describe");
    entry->stored.origin = bundle_.text.keep(origin);
    entry->stored.extents = bundle_.text.keep(extents);
    return add_slice(tensor, entry->stored);
  }

  Result<> add_slice(Tensor& tensor, Slice slice) {
    const std::int64_t elements = model::element_count(slice.extents).value_or(0);
    if (slice.shard < 0 || slice.shard >= bundle_.shard_count || slice.offset < 0 || slice.bytes < 0 ||
        !plus(slice.offset, slice.bytes))
      return corrupt(tensor.key, "lies outside the bundle's shards");
    if (tensor.dtype && times(elements, model::dtype_bytes(*tensor.dtype)) != slice.bytes)
      return corrupt(tensor.key, "has a size that does not fit its shape");
    tensor.stored_elements += elements;
    tensor.stored_bytes = saturating_plus(tensor.stored_bytes, slice.bytes);
    if (tensor.stored_elements > model::element_count(tensor.shape))
      return corrupt(tensor.key, "has slices that overlap");
    slice.tensor = static_cast<std::uint32_t>(bundle_.tensors.size() - 1);
    bundle_.slices.push_back(slice);
    return {};
  }

  static constexpr std::array<std::int64_t, limits::kRank> kZeros{};

  Bundle bundle_;
  std::vector<Row> slice_rows_;
  std::optional<std::string_view> last_key_;
  std::size_t key_bytes_ = 0;
};

}  // namespace

std::optional<std::size_t> Bundle::find(std::string_view key) const {
  const auto found = std::ranges::lower_bound(tensors, key, {}, &Tensor::key);
  if (found == tensors.end() || found->key != key) return std::nullopt;
  return found - tensors.begin();
}

Result<Bundle> read_bundle(std::string_view index) { return BundleReader().read(index); }

}  // namespace ckptdb::tensorflow
