#include "decode/logs/event.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "util/byte_cursor.h"
#include "util/protobuf.h"

namespace ckptdb::logs {
namespace {

using namespace protobuf;

// The keys of the fields that are read, from tensorboard/compat/proto.
constexpr std::uint64_t kEventTime = key_of(1, kFixed64);
constexpr std::uint64_t kEventStep = key_of(2, kVarint);
constexpr std::uint64_t kEventSummary = key_of(5, kBytes);
constexpr std::uint64_t kEventSession = key_of(7, kBytes);
constexpr std::uint64_t kSessionStatus = key_of(1, kVarint);
constexpr std::uint64_t kSummaryValue = key_of(1, kBytes);
constexpr std::uint64_t kValueTag = key_of(1, kBytes);
constexpr std::uint64_t kValueSimple = key_of(2, kFixed32);
constexpr std::uint64_t kValueTensor = key_of(8, kBytes);
constexpr std::uint64_t kValueMetadata = key_of(9, kBytes);
constexpr std::uint64_t kMetadataPlugin = key_of(1, kBytes);
constexpr std::uint64_t kPluginName = key_of(1, kBytes);
constexpr std::uint64_t kTensorType = key_of(1, kVarint);
constexpr std::uint64_t kTensorShape = key_of(2, kBytes);
constexpr std::uint64_t kTensorContent = key_of(4, kBytes);
constexpr std::uint64_t kShapeDimension = key_of(2, kBytes);
constexpr std::uint64_t kDimensionSize = key_of(1, kVarint);

enum DataType : std::uint8_t { kFloat = 1, kDouble = 2, kInt32 = 3, kInt64 = 9, kBfloat16 = 14, kHalf = 19 };

constexpr std::int64_t kLongestFieldHead = 20;
constexpr std::int64_t kLargestScalarValue = 2048;
constexpr std::size_t kMostRememberedTags = 10'000;

// Calls `visit` with the offsets of each field that has this key, and reads only the fields' heads.
template <typename Visit>
Result<> for_each_range(Window& window, std::int64_t at, std::int64_t end, std::uint64_t key, const Visit& visit) {
  while (at < end) {
    const std::string_view head = CKPTDB_TRY(window.at(at, kLongestFieldHead)).substr(0, end - at);
    ByteCursor in(head);
    Field field;
    if (!read_head(in, field)) break;
    at += static_cast<std::int64_t>(head.size() - in.remaining());
    if (!field.has_bytes()) continue;
    if (field.number > static_cast<std::uint64_t>(end - at)) break;
    const std::int64_t begin = std::exchange(at, at + static_cast<std::int64_t>(field.number));
    if (field.key == key) CKPTDB_TRY(visit(begin, at));
  }
  return {};
}

double from_float_bits(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

double from_half_bits(std::uint64_t bits) {
  using Limits = std::numeric_limits<double>;
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? Limits::infinity() : Limits::quiet_NaN();
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

// The bits of a tensor's first element, from its raw content or from the list for its type, which may be packed.
std::optional<std::uint64_t> first_element(const Field& field) {
  const std::uint64_t number = field.key >> 3U;
  const bool is_fixed = number == 5 || number == 6;                    // float_val and double_val
  const bool is_varint = number == 7 || number == 10 || number == 13;  // int_val, int64_val and half_val
  if (field.key != kTensorContent && !is_fixed && !is_varint) return std::nullopt;
  if (!field.has_bytes()) return field.number;
  if (field.bytes.empty()) return std::nullopt;
  ByteCursor in(field.bytes);
  return is_varint ? in.varint() : in.little_endian(std::min<std::size_t>(field.bytes.size(), 8));
}

// None unless the tensor is one number.
std::optional<double> scalar_of(std::string_view tensor) {
  std::uint64_t type = 0;
  bool has_one_element = true;
  std::optional<std::uint64_t> bits;
  for_each_field(tensor, [&](const Field& field) {
    if (field.key == kTensorType) type = field.number;
    if (!bits) bits = first_element(field);
    if (field.key != kTensorShape) return;
    for_each_field(field.bytes, [&](const Field& part) {
      has_one_element &= part.key != kShapeDimension || last_field(part.bytes, kDimensionSize).number == 1;
    });
  });
  if (!bits || !has_one_element) return std::nullopt;
  switch (type) {
    case kFloat:
      return from_float_bits(*bits);
    case kDouble:
      return std::bit_cast<double>(*bits);
    case kInt32:
      return static_cast<std::int32_t>(*bits);
    case kInt64:
      return static_cast<double>(static_cast<std::int64_t>(*bits));
    case kBfloat16:
      return from_float_bits(*bits << 16U);
    case kHalf:
      return from_half_bits(*bits);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool EventParser::parse(std::string_view event) {
  scalars_.clear();
  std::int64_t step = 0;
  std::int64_t time_ms = 0;
  bool is_valid = true;
  bool starts_session = false;
  const bool is_whole = for_each_field(event, [&](const Field& field) {
    if (field.key == kEventTime) time_ms = as_time_ms(std::bit_cast<double>(field.number));
    if (field.key == kEventSession) starts_session = last_field(field.bytes, kSessionStatus).number == 1;
    if (field.key == kEventStep) step = static_cast<std::int64_t>(field.number);
    if (field.key == kEventSummary) is_valid &= parse_summary(field.bytes);
  });
  if (!is_whole || !is_valid) return false;
  sink_.head.note_time(time_ms);
  if (starts_session && sink_.on_purge) sink_.on_purge(step);
  for (const auto& [tag, value] : scalars_) sink_.on_scalar(tag, {step, value, time_ms}, model::Axis::unstated);
  return true;
}

bool EventParser::parse_summary(std::string_view summary) {
  bool is_valid = true;
  const bool is_whole = for_each_field(summary, [&](const Field& field) {
    if (field.key == kSummaryValue) is_valid &= parse_value(field.bytes);
  });
  return is_whole && is_valid;
}

bool EventParser::parse_value(std::string_view value) {
  std::string_view tag;
  std::string_view plugin;
  std::optional<double> scalar;
  const bool is_whole = for_each_field(value, [&](const Field& field) {
    if (field.key == kValueTag) tag = field.bytes;
    if (field.key == kValueSimple) scalar = from_float_bits(field.number);
    if (field.key == kValueTensor) scalar = scalar_of(field.bytes);
    if (field.key == kValueMetadata)
      plugin = last_field(last_field(field.bytes, kMetadataPlugin).bytes, kPluginName).bytes;
  });
  if (!is_whole || !scalar || tag.size() > kLargestScalarValue) return is_whole;
  if (plugin.empty() ? !other_plugins_tags_.contains(tag) : plugin == "scalars") {
    scalars_.emplace_back(tag, *scalar);
  } else if (other_plugins_tags_.size() < kMostRememberedTags) {
    other_plugins_tags_.emplace(tag);
  }
  return true;
}

Result<bool> EventParser::has_scalar(Window& window, std::int64_t begin, std::int64_t end) {
  scalars_.clear();
  CKPTDB_TRY(for_each_range(window, begin, end, kEventSummary,
                            [&](std::int64_t from, std::int64_t to) { return parse_small_values(window, from, to); }));
  return !scalars_.empty();
}

Result<> EventParser::parse_small_values(Window& window, std::int64_t begin, std::int64_t end) {
  return for_each_range(window, begin, end, kSummaryValue, [&](std::int64_t from, std::int64_t to) -> Result<> {
    if (to - from > kLargestScalarValue || !scalars_.empty()) return {};
    parse_value(CKPTDB_TRY(window.at(from, to - from)).substr(0, to - from));
    return {};
  });
}

}  // namespace ckptdb::logs
