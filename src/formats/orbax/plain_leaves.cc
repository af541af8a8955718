#include "formats/orbax/plain_leaves.h"

#include <charconv>
#include <cstring>
#include <vector>

#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::orbax {
namespace {

constexpr std::string_view kOpening = R"({"tree_metadata": {)";

// In such text, a JSON string ends at the next quote and is its own value.
bool is_printable_without_escapes(std::string_view text) {
  unsigned char has_other = 0;
  for (const char c : text) has_other |= static_cast<unsigned char>(static_cast<signed char>(c) < ' ' || c == '\\');
  return has_other == 0;
}

// Each method returns false at the first byte that Orbax would not have written.
class PlainReader {
 public:
  PlainReader(std::string_view text, LeafList& leaves) : rest_(text), leaves_(leaves) {}

  bool read_all() {
    if (!skip(kOpening)) return false;
    while (read_leaf()) {
      if (!skip(", ")) return rest_.starts_with('}');
    }
    return false;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  [[gnu::always_inline]] bool skip(std::string_view expected) {
    if (rest_.size() < expected.size() || std::memcmp(rest_.data(), expected.data(), expected.size()) != 0)
      return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  bool read_up_to_quote(std::string_view& text) {
    const std::size_t end = rest_.find('"');
    if (end == std::string_view::npos) return false;
    text = rest_.substr(0, end);
    rest_.remove_prefix(end);
    return true;
  }

  bool read_number(std::int64_t& number) {
    const std::string_view digits = leading_digits(rest_);
    rest_.remove_prefix(digits.size());
    if (digits.size() > 1 && digits[0] == '0') return false;
    return std::from_chars(digits.begin(), digits.end(), number).ec == std::errc();
  }

  bool read_leaf() {
    std::string_view name;
    if (!skip("\"") || !read_up_to_quote(name) || !skip(R"(": {"key_metadata": [)")) return false;
    std::size_t depth = 0;
    while (depth == 0 || skip(", ")) {
      if (!read_key(depth++)) return false;
    }
    std::string_view value_type;
    if (!skip(R"(], "value_metadata": {"value_type": ")") || !read_up_to_quote(value_type) ||
        !skip(R"(", "skip_deserialize": )")) {
      return false;
    }
    const bool is_skipped = skip("true");
    if (!is_skipped && !skip("false")) return false;
    const bool has_shape = skip(R"(, "write_shape": [)");
    if ((has_shape && !read_shape()) || !skip("}}")) return false;
    return leaves_.add(depth, value_type, is_skipped, has_shape ? std::optional<model::Shape>(shape_) : std::nullopt)
        .has_value();
  }

  bool read_key(std::size_t depth) {
    if (depth < last_keys_.size() && skip(last_keys_[depth])) return true;
    const std::string_view from_key = rest_;
    std::string_view key;
    std::int64_t key_type = 0;
    if (depth == limits::kNestingDepth || !skip(R"({"key": ")") || !read_up_to_quote(key) ||
        !skip(R"(", "key_type": )") || !read_number(key_type) || !skip("}")) {
      return false;
    }
    leaves_.set_key(depth, key);
    if (depth == last_keys_.size()) last_keys_.emplace_back();
    last_keys_[depth] = from_key.substr(0, from_key.size() - rest_.size());
    return true;
  }

  bool read_shape() {
    shape_.clear();
    while (!skip("]")) {
      if (shape_.size() == limits::kRank || (!shape_.empty() && !skip(", "))) return false;
      if (!read_number(shape_.emplace_back())) return false;
    }
    return true;
  }

  std::string_view rest_;
  LeafList& leaves_;
  std::vector<std::string_view> last_keys_;  // The whole JSON of the last key at each depth.
  std::vector<std::int64_t> shape_;
};

}  // namespace

std::optional<std::string> read_plain_leaves(std::string_view text, LeafList& leaves) {
  PlainReader reader(text, leaves);
  if (!reader.read_all()) return std::nullopt;
  if (!is_printable_without_escapes(text.substr(0, text.size() - reader.rest().size()))) return std::nullopt;
  return std::string(kOpening) += reader.rest();
}

}  // namespace ckptdb::orbax
