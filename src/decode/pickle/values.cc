#include "decode/pickle/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "util/limits.h"
#include "util/utf8.h"

namespace ckptdb::pickle {

std::optional<model::Shape> as_shape(Value value, Arena& arena) {
  if (value.kind() == Kind::object && value.callable().name() == "Size") value = value.arguments().at(0);
  const std::size_t rank = value.size();
  if ((value.kind() != Kind::tuple && value.kind() != Kind::list) || rank > limits::kRank) return std::nullopt;
  std::array<std::int64_t, limits::kRank> extents;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    extents[axis] = value.at(axis).integer().value_or(-1);
    if (extents[axis] < 0) return std::nullopt;
  }
  return arena.keep(model::Shape(extents.data(), rank));
}

model::Text as_key(Value key, Arena& arena) {
  if (key.is_string()) {
    if (key.extent().length > kKeptBytes) return std::nullopt;
    const std::string_view text = key.text();
    const bool is_ascii = std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; });
    return is_ascii ? arena.keep(text) : arena.keep(valid_utf8(text));
  }
  if (const std::optional<std::int64_t> number = key.integer()) {
    const fmt::format_int digits(*number);
    return arena.keep(std::string_view(digits.data(), digits.size()));
  }
  if (key.kind() == Kind::boolean) return key.is_true() ? "True" : "False";
  return key.kind() == Kind::none ? model::Text("None") : std::nullopt;
}

model::Text torch_dtype(Value global, Arena& arena) {
  if (global.module() != "torch" || global.name().empty()) return std::nullopt;
  return arena.keep(valid_utf8(global.name()));
}

std::size_t append_latin1(std::string& out, std::string_view text) {
  std::size_t at = 0;
  for (; at < text.size(); ++at) {
    const auto lead = static_cast<unsigned char>(text[at]);
    if (lead < 0x80) {
      out += text[at];
    } else if ((lead == 0xc2 || lead == 0xc3) && at + 1 < text.size()) {
      out += static_cast<char>((lead << 6U) | (static_cast<unsigned char>(text[++at]) & 0x3fU));
    } else {
      break;
    }
  }
  return at;
}

std::string kept_bytes(Value payload) {
  if (payload.kind() != Kind::object) return std::string(payload.text());
  std::string bytes;
  append_latin1(bytes, payload.arguments().at(0).text());
  return bytes;
}

}  // namespace ckptdb::pickle
