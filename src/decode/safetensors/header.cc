#include "decode/safetensors/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "decode/json/canonical.h"
#include "util/byte_cursor.h"
#include "util/limits.h"

namespace ckptdb::safetensors {
namespace {

constexpr std::int64_t kLengthBytes = 8;

struct Type {
  std::string_view code;
  std::string_view name;
  std::int64_t bits;
};

constexpr auto kTypes = std::to_array<Type>({
    {"F32", "float32", 32},
    {"BF16", "bfloat16", 16},
    {"F16", "float16", 16},
    {"F64", "float64", 64},
    {"F8_E4M3", "float8_e4m3fn", 8},
    {"F8_E5M2", "float8_e5m2", 8},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz", 8},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz", 8},
    {"F8_E8M0", "float8_e8m0fnu", 8},
    {"F6_E2M3", "float6_e2m3fn", 6},
    {"F6_E3M2", "float6_e3m2fn", 6},
    {"F4", "float4_e2m1fn", 4},
    {"C64", "complex64", 64},
    {"I8", "int8", 8},
    {"I16", "int16", 16},
    {"I32", "int32", 32},
    {"I64", "int64", 64},
    {"U8", "uint8", 8},
    {"U16", "uint16", 16},
    {"U32", "uint32", 32},
    {"U64", "uint64", 64},
    {"BOOL", "bool", 8},
});

tl::unexpected<Error> bad_tensor(std::string_view name, std::string_view why) {
  return fail(Cause::corrupt, fmt::format("In the safetensors header, the tensor {} {}", name, why));
}

// `numbers` is scratch space.
Result<Tensor> read_tensor(const json::Member& entry, std::int64_t data_start, std::vector<std::int64_t>& numbers,
                           Arena& text) {
  const auto [dtype, shape, offsets] = entry.value.pick("dtype", "shape", "data_offsets");
  const std::optional<std::string_view> code = dtype.string();
  if (!code || !shape.read_shape(numbers)) return bad_tensor(entry.name, "has no valid type and shape");
  Tensor tensor{.name = text.keep(entry.name), .is_packed = true, .shape = text.keep(numbers)};
  if (!offsets.read_shape(numbers) || numbers.size() != 2 || numbers[0] > numbers[1] || !plus(data_start, numbers[1])) {
    return bad_tensor(entry.name, "has no valid offsets");
  }
  tensor.offset = data_start + numbers[0];
  tensor.bytes = numbers[1] - numbers[0];

  const auto* type = std::find_if(kTypes.begin(), kTypes.end(), [&](const Type& one) { return one.code == *code; });
  if (type == kTypes.end()) return tensor;
  const Amount bits = times(model::element_count(tensor.shape), type->bits);
  if (!bits || bits != times(tensor.bytes, 8))
    return bad_tensor(entry.name, "has a length that does not fit its shape");
  tensor.dtype = type->name;
  tensor.is_packed = type->bits < 8;
  return tensor;
}

Result<> put_in_order(Header& header) {
  const auto place = [](const Tensor& tensor) { return std::pair(tensor.offset, tensor.bytes); };
  if (!std::ranges::is_sorted(header.tensors, {}, place)) std::ranges::sort(header.tensors, {}, place);
  for (const Tensor& tensor : header.tensors) {
    if (tensor.offset != header.file_bytes) return bad_tensor(tensor.name, "does not start where the last one ends");
    header.file_bytes += tensor.bytes;
  }
  return {};
}

std::optional<std::string> users_metadata(json::Value metadata) {
  for (const json::Member& member : metadata.members()) {
    if (member.name != "format") return json::to_redacted(metadata);
  }
  return std::nullopt;
}

}  // namespace

bool starts_like_header(std::string_view head) {
  ByteCursor cursor(head);
  const std::uint64_t length = cursor.little_endian(kLengthBytes);
  return length >= 2 && length <= UINT32_MAX && cursor.byte() == '{';
}

Result<Buffer> read_header_text(RangedReader& file) {
  const std::string_view start = CKPTDB_TRY(file.read(0, kLengthBytes + 1));
  if (!starts_like_header(start)) return fail(Cause::corrupt, "The file does not start with a safetensors header");
  const auto length = static_cast<std::int64_t>(ByteCursor(start).little_endian(kLengthBytes));
  CKPTDB_TRY(file.require(kLengthBytes, length));
  if (length > kMostHeaderBytes) return fail(Cause::limit, "The safetensors header is over the limit of 100 MB");
  return Buffer(CKPTDB_TRY(file.read(kLengthBytes, length)));
}

Result<Header> read_header(RangedReader& file) { return read_header_text(file).and_then(parse_header); }

Result<Header> parse_header(const Buffer& text) {
  const json::Document document = CKPTDB_TRY(json::Document::parse(text));
  Header header{.file_bytes = kLengthBytes + std::ssize(text.view())};
  std::vector<std::int64_t> numbers;
  for (const json::Member& entry : document.root().members()) {
    if (entry.name == "__metadata__") {
      header.metadata = users_metadata(entry.value);
      continue;
    }
    if (header.tensors.size() == limits::kLeaves) return fail(Cause::limit, "It has more tensors than the limit");
    header.tensors.push_back(CKPTDB_TRY(read_tensor(entry, header.file_bytes, numbers, header.text)));
  }
  CKPTDB_TRY(put_in_order(header));
  return header;
}

}  // namespace ckptdb::safetensors
