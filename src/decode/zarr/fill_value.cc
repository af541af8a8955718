#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "decode/json/json.h"
#include "decode/values/element.h"
#include "decode/zarr/codecs.h"

namespace ckptdb::zarr {
namespace {

std::string low_bytes(std::uint64_t bits, int count) {
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += static_cast<char>(bits >> 8 * i);
  return bytes;
}

std::optional<double> number_in(json::Value fill) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (fill.string() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (fill.string() == "Infinity") return kInfinity;
  if (fill.string() == "-Infinity") return -kInfinity;
  if (const std::optional<bool> flag = fill.boolean()) return *flag ? 1 : 0;
  return fill.number();
}

// For a type of one or two bytes, which has few enough bit patterns to try them all.
std::optional<std::uint64_t> nearest_bits(const values::Element& element, double wanted) {
  const unsigned last = element.bytes == 1 ? element.used_bits : 0xffff;
  std::vector<unsigned> nans;
  std::optional<std::uint64_t> best;
  double best_distance = std::numeric_limits<double>::infinity();
  for (unsigned bits = 0; bits <= last; ++bits) {
    double number = 0;
    values::to_doubles(element, low_bytes(bits, 2).data(), 1, &number);
    if (std::isnan(number) && (nans.empty() || bits <= last / 2)) nans.push_back(bits);
    if (number == wanted && std::signbit(number) == std::signbit(wanted)) return bits;
    const double distance = std::abs(number - wanted);
    if (distance < best_distance || (best && distance == best_distance && bits % 2 == 0)) {
      best = bits;
      best_distance = distance;
    }
  }
  // The usual quiet NaN lies in the middle of the positive ones.
  if (std::isnan(wanted) && !nans.empty()) return nans[nans.size() / 2];
  return best;
}

std::optional<std::uint64_t> bits_of(json::Value fill, const values::Element& element) {
  using values::Encoding;
  if (const std::string_view text = fill.string().value_or(""); text.starts_with("0x")) {
    std::uint64_t bits = 0;
    const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(bits) : std::nullopt;
  }
  if (element.encoding == Encoding::signed_integer || element.encoding == Encoding::unsigned_integer) {
    return fill.integer();
  }
  const std::optional<double> number = number_in(fill);
  if (!number) return std::nullopt;
  if (element.encoding == Encoding::float64) return std::bit_cast<std::uint64_t>(*number);
  if (element.encoding != Encoding::float32) return nearest_bits(element, *number);
  if (std::isfinite(*number) && std::abs(*number) > std::numeric_limits<float>::max()) return std::nullopt;
  return std::bit_cast<std::uint32_t>(static_cast<float>(*number));
}

}  // namespace

std::optional<std::string> fill_value_of(const Metadata& metadata) {
  const Result<json::Document> document = json::Document::parse(metadata.json);
  const values::Element element = values::element_of(metadata.dtype.value_or(""));
  if (!document || element.encoding == values::Encoding::opaque) return std::nullopt;
  const json::Value fill = document->root()["fill_value"];
  if (!fill.exists() || fill.type() == json::Type::null) return std::string(element.bytes, '\0');
  if (element.is_real()) {
    const std::optional<std::uint64_t> bits = bits_of(fill, element);
    return bits ? std::optional(low_bytes(*bits, element.bytes)) : std::nullopt;
  }
  const values::Element part = values::element_of(element.bytes == 8 ? "float32" : "float64");
  std::string bytes;
  for (const json::Value one : fill.elements()) {
    const std::optional<std::uint64_t> bits = bits_of(one, part);
    if (!bits) return std::nullopt;
    bytes += low_bytes(*bits, part.bytes);
  }
  return std::ssize(bytes) == element.bytes ? std::optional(bytes) : std::nullopt;
}

}  // namespace ckptdb::zarr
