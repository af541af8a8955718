#include "decode/onnx/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "util/limits.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::onnx {
namespace {

using protobuf::Field;
using protobuf::kBytes;
using protobuf::key_of;
using protobuf::kVarint;
using protobuf::Range;

enum TypedField : std::uint8_t { kFloats = 4, kInt32s = 5, kStrings = 6, kInt64s = 7, kDoubles = 10, kUint64s = 11 };

// By ONNX's number for each type.
constexpr auto kTypes = std::to_array<ElementType>({
    {"", 0, 0},
    {"float32", 32, kFloats},
    {"uint8", 8, kInt32s},
    {"int8", 8, kInt32s},
    {"uint16", 16, kInt32s},
    {"int16", 16, kInt32s},
    {"int32", 32, kInt32s},
    {"int64", 64, kInt64s},
    {"", 0, kStrings},
    {"bool", 8, kInt32s},
    {"float16", 16, kInt32s},
    {"float64", 64, kDoubles},
    {"uint32", 32, kUint64s},
    {"uint64", 64, kUint64s},
    {"complex64", 64, kFloats},
    {"complex128", 128, kDoubles},
    {"bfloat16", 16, kInt32s},
    {"float8_e4m3fn", 8, kInt32s},
    {"float8_e4m3fnuz", 8, kInt32s},
    {"float8_e5m2", 8, kInt32s},
    {"float8_e5m2fnuz", 8, kInt32s},
    {"uint4", 4, kInt32s},
    {"int4", 4, kInt32s},
    {"float4_e2m1fn", 4, kInt32s},
    {"float8_e8m0fnu", 8, kInt32s},
    {"uint2", 2, kInt32s},
    {"int2", 2, kInt32s},
});

bool holds_varints(std::uint64_t field) { return field != kFloats && field != kDoubles; }

// The bytes that one number of a typed field stands for. A number holds a byte's worth of narrower elements.
int bytes_per_number(const ElementType& type) {
  if (holds_varints(type.field)) return std::max(type.bits / 8, 1);
  return type.field == kFloats ? 4 : 8;
}

tl::unexpected<Error> bad_tensor(const Tensor& tensor, std::string_view fault) {
  return fail(Cause::corrupt, fmt::format("The tensor {} {}", escape_bytes(tensor.name), fault));
}

class TensorReader {
 public:
  TensorReader(RangedReader& file, Arena& text) : file_(file), text_(text) {}

  Result<Tensor> read(Range message) && {
    CKPTDB_TRY(for_each_field(file_, message, [&](const Field& field, Range value) { return take(field, value); }));
    Amount bits = 128;
    for (const std::int64_t extent : shape_)
      bits = extent < 0 ? std::nullopt : times(bits, std::max<std::int64_t>(extent, 1));
    if (!bits || shape_.size() > limits::kRank) return bad_tensor(tensor_, "has an impossible shape");
    if (type_ == 0) return bad_tensor(tensor_, "has no type");
    tensor_.shape = text_.keep(shape_);
    tensor_.is_text = type_ < kTypes.size() && kTypes[type_].field == kStrings;
    if (type_ < kTypes.size() && !tensor_.is_text) tensor_.type = &kTypes[type_];
    if (is_external_) {
      CKPTDB_TRY(place_outside());
    } else if (raw_ || tensor_.type == nullptr) {
      tensor_.data = raw_.value_or(Range());
    } else {
      return place_in_fields(message);
    }
    tensor_.stored_bytes = tensor_.data.length;
    if (tensor_.type == nullptr || tensor_.data.length == needed_bytes()) return tensor_;
    return bad_tensor(tensor_,
                      fmt::format("has {} bytes, but its shape needs {}", tensor_.data.length, needed_bytes()));
  }

 private:
  // What one of the typed fields holds, in all.
  struct Typed {
    std::int64_t least_bytes = 0;  // A varint that is a field of its own counts as one.
    Range last;
  };

  Result<> take(const Field& field, Range value) {
    const std::uint64_t number = field.key >> 3U;
    if (number == 1) return add_extents(field, value);
    if (number == 3) return fail(Cause::unsupported, "A tensor is stored in segments");
    if (field.key == key_of(2, kVarint)) type_ = field.number;
    if (field.key == key_of(8, kBytes)) tensor_.name = text_.keep(CKPTDB_TRY(read_short(file_, value)));
    if (field.key == key_of(9, kBytes)) raw_ = value;
    if (field.key == key_of(13, kBytes)) take_external_entry(CKPTDB_TRY(read_short(file_, value)));
    if (field.key == key_of(14, kVarint)) is_external_ = field.number == 1;
    if (number < typed_.size()) {
      const std::int64_t lone_bytes = number == kFloats ? 4 : number == kDoubles ? 8 : 1;
      Typed& typed = typed_[number];
      typed = {typed.least_bytes + (field.has_bytes() ? value.length : lone_bytes), value};
    }
    return {};
  }

  Result<> add_extents(const Field& field, Range value) {
    if (!field.has_bytes() && shape_.size() <= limits::kRank) shape_.push_back(static_cast<std::int64_t>(field.number));
    ByteCursor packed(CKPTDB_TRY(read_short(file_, value)));
    while (packed.remaining() > 0 && shape_.size() <= limits::kRank)
      shape_.push_back(static_cast<std::int64_t>(packed.varint()));
    if (packed.failed()) shape_.push_back(-1);
    return {};
  }

  void take_external_entry(std::string_view entry) {
    const std::string_view key = protobuf::last_field(entry, key_of(1, kBytes)).bytes;
    const std::string_view value = protobuf::last_field(entry, key_of(2, kBytes)).bytes;
    if (key == "location") location_ = value;
    if (key == "offset") offset_ = parse_digits(value);
    if (key == "length") length_ = parse_digits(value);
  }

  [[nodiscard]] std::int64_t needed_bytes() const {
    return (model::element_count(shape_).value_or(0) * tensor_.type->bits + 7) / 8;
  }

  Result<> place_outside() {
    if (length_ == 0 && tensor_.type != nullptr) length_ = needed_bytes();
    std::vector<std::string_view> levels = split(location_, '/');
    std::erase_if(levels, [](std::string_view level) { return level.empty() || level == "."; });
    if (levels.empty() || !plus(offset_, length_))
      return bad_tensor(tensor_, "does not say where its external data lies");
    if (location_.starts_with('/') || std::ranges::count(levels, "..") > 0) {
      return fail(Cause::unsupported, fmt::format("The data of {} is outside the model's directory, which ONNX forbids",
                                                  escape_bytes(tensor_.name)));
    }
    tensor_.external_file = text_.keep(joined(levels, "/"));
    tensor_.data = {*offset_, *length_};
    return {};
  }

  // Only reading all the varints would count them, so their bytes must merely be enough.
  Result<Tensor> place_in_fields(Range message) {
    const Typed& typed = typed_.at(tensor_.type->field);
    const bool has_varints = holds_varints(tensor_.type->field);
    if (has_varints ? typed.least_bytes < needed_bytes() / bytes_per_number(*tensor_.type)
                    : typed.least_bytes != needed_bytes())
      return bad_tensor(tensor_, "does not have as many values as its shape needs");
    tensor_.is_in_fields = has_varints || typed.last.length != typed.least_bytes;
    tensor_.data = tensor_.is_in_fields ? message : typed.last;
    tensor_.stored_bytes = typed.least_bytes;
    return tensor_;
  }

  RangedReader& file_;
  Arena& text_;
  Tensor tensor_;
  std::vector<std::int64_t> shape_;
  std::uint64_t type_ = 0;
  std::optional<Range> raw_;
  std::array<Typed, kUint64s + 1> typed_{};
  bool is_external_ = false;
  std::string location_;
  Amount offset_ = 0;
  Amount length_ = 0;  // It may be left out.
};

class ElementDecoder {
 public:
  ElementDecoder(RangedReader& file, const Tensor& tensor, const std::function<bool(std::string_view)>& consume)
      : file_(file),
        tensor_(tensor),
        type_(*tensor.type),
        consume_(consume),
        bytes_left_(model::element_count(tensor.shape).value_or(0) * std::max(type_.bits / 8, 1)) {}

  Result<> decode() && {
    const auto add_field = [&](const Field& field, Range value) -> Result<> {
      if (std::cmp_not_equal(field.key >> 3U, type_.field)) return {};
      if (field.has_bytes()) return add_range(value, holds_varints(type_.field));
      add_number(field.number);
      return std::ssize(stored_) < kPieceBytes ? Result<>() : pass_on();
    };
    Result<> outcome =
        tensor_.is_in_fields ? for_each_field(file_, tensor_.data, add_field) : add_range(tensor_.data, false);
    if (outcome) outcome = pass_on();
    if (is_stopped_) return {};
    if (!outcome || bytes_left_ == 0) return outcome;
    return bad_tensor(tensor_, "has fewer values than its shape needs");
  }

 private:
  static constexpr std::int64_t kPieceBytes = 16 * limits::kKiB;
  static constexpr std::size_t kLongestVarint = 10;

  void add_number(std::uint64_t number) {
    for (int i = 0; i < bytes_per_number(type_); ++i) stored_.push_back(static_cast<char>(number >> (8 * i)));
  }

  Result<> add_range(Range range, bool has_varints) {
    for (std::int64_t at = range.offset; at < range.end();) {
      const std::string_view piece = CKPTDB_TRY(file_.read(at, std::min(kPieceBytes, range.end() - at)));
      ByteCursor in(piece);
      // A varint that may go on in the next piece is left for it.
      const std::size_t spare = at + std::ssize(piece) < range.end() ? kLongestVarint : 0;
      if (!has_varints) stored_ += in.bytes(piece.size());
      while (in.remaining() > spare) add_number(in.varint());
      if (in.failed()) return bad_tensor(tensor_, "has a malformed value");
      at += std::ssize(piece) - std::ssize(in.rest());
      CKPTDB_TRY(pass_on());
    }
    return {};
  }

  // Gives each element that is narrower than a byte its own. The first is in the lowest bits.
  [[nodiscard]] std::string unpacked() const {
    std::string bytes;
    for (const char packed : stored_) {
      for (int shift = 0; shift < 8; shift += type_.bits)
        bytes.push_back(static_cast<char>((static_cast<unsigned char>(packed) >> shift) & ((1U << type_.bits) - 1)));
    }
    const std::int64_t padding = std::ssize(bytes) - bytes_left_;
    if (padding > 0 && padding < 8 / type_.bits) bytes.resize(bytes_left_);
    return bytes;
  }

  Result<> pass_on() {
    if (type_.bits < 8) stored_ = unpacked();
    if (std::ssize(stored_) > bytes_left_) return bad_tensor(tensor_, "has more values than its shape holds");
    bytes_left_ -= std::ssize(stored_);
    is_stopped_ = !stored_.empty() && !consume_(stored_);
    stored_.clear();
    return is_stopped_ ? fail(Cause::skipped, "The reading was stopped") : Result<>();
  }

  RangedReader& file_;
  const Tensor& tensor_;
  const ElementType& type_;
  const std::function<bool(std::string_view)>& consume_;
  std::int64_t bytes_left_;
  std::string stored_;
  bool is_stopped_ = false;
};

}  // namespace

Result<Tensor> read_tensor(RangedReader& file, Range message, Arena& text) {
  return TensorReader(file, text).read(message);
}

Result<> decode_elements(RangedReader& file, const Tensor& tensor,
                         const std::function<bool(std::string_view)>& consume) {
  return ElementDecoder(file, tensor, consume).decode();
}

}  // namespace ckptdb::onnx
