#include "decode/json/json.h"

#include <simdjson.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "decode/json/repair.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::json {
namespace {

namespace dom = simdjson::dom;

static_assert(Buffer::kPadding >= simdjson::SIMDJSON_PADDING);

template <typename T>
Opaque wrap(const T& object) {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Opaque), "Opaque must be able to hold a T");
  Opaque opaque{};
  std::memcpy(opaque.bytes.data(), &object, sizeof object);
  return opaque;
}

template <typename T>
T unwrap(const Opaque& opaque) {
  T object;
  std::memcpy(static_cast<void*>(&object), opaque.bytes.data(), sizeof object);
  return object;
}

template <typename T, typename Container>
Range<T> range_of(const std::optional<Container>& container) {
  if (!container || container->begin() == container->end()) return {};
  return {Iterator<T>(wrap(container->begin()), wrap(container->end()))};
}

// Returns whether `at` has reached `end`.
template <typename DomIterator>
bool step_forward(Opaque& at, const Opaque& end) {
  auto next = unwrap<DomIterator>(at);
  at = wrap(++next);
  return next == unwrap<DomIterator>(end);
}

}  // namespace

template <>
Value Iterator<Value>::operator*() const {
  return Value(wrap(*unwrap<dom::array::iterator>(at_)));
}

template <>
Iterator<Value>& Iterator<Value>::operator++() {
  is_at_end_ = step_forward<dom::array::iterator>(at_, end_);
  return *this;
}

template <>
Member Iterator<Member>::operator*() const {
  const auto at = unwrap<dom::object::iterator>(at_);
  return {at.key(), Value(wrap(at.value()))};
}

template <>
Iterator<Member>& Iterator<Member>::operator++() {
  is_at_end_ = step_forward<dom::object::iterator>(at_, end_);
  return *this;
}

template <typename T>
std::optional<T> Value::get() const {
  T value;
  if (!exists_ || unwrap<dom::element>(element_).get(value) != simdjson::SUCCESS) return std::nullopt;
  return value;
}

Type Value::type() const {
  if (!exists()) return Type::absent;
  switch (unwrap<dom::element>(element_).type()) {
    case dom::element_type::ARRAY:
      return Type::array;
    case dom::element_type::OBJECT:
      return Type::object;
    case dom::element_type::INT64:
      return Type::integer;
    case dom::element_type::BOOL:
      return Type::boolean;
    case dom::element_type::NULL_VALUE:
      return Type::null;
    case dom::element_type::STRING:
      return string() ? Type::string : Type::real;
    default:
      return Type::real;
  }
}

std::optional<bool> Value::boolean() const { return get<bool>(); }
std::optional<std::int64_t> Value::integer() const { return get<std::int64_t>(); }

std::optional<double> Value::number() const {
  if (const auto plain = get<double>()) return plain;
  if (const auto text = unusual_number()) return std::strtod(text->c_str(), nullptr);
  return std::nullopt;
}

std::optional<std::string_view> Value::string() const {
  const auto text = get<std::string_view>();
  return text && text->starts_with(kNumberTag) ? std::nullopt : text;
}

std::optional<std::string> Value::unusual_number() const {
  if (const auto large = get<std::uint64_t>(); large && !integer()) return std::to_string(*large);
  const auto text = get<std::string_view>();
  if (!text || !text->starts_with(kNumberTag)) return std::nullopt;
  // Input may forge the tag, so let nothing but a number through.
  const std::string_view number = text->substr(kNumberTag.size());
  const std::string_view magnitude = number.substr(number.starts_with('-') ? 1 : 0);
  const bool is_number = magnitude == "Infinity" || (all_digits(magnitude) && magnitude[0] != '0');
  return std::string(is_number ? number : "NaN");
}

Range<Value> Value::elements() const { return range_of<Value>(get<dom::array>()); }
Range<Member> Value::members() const { return range_of<Member>(get<dom::object>()); }

Value Value::operator[](std::string_view name) const {
  for (const Member& member : members()) {
    if (is_same_text(member.name, name)) return member.value;
  }
  return Value();
}

[[gnu::flatten]] std::optional<std::string_view> Value::string_at(std::string_view name) const {
  return (*this)[name].string();
}

[[gnu::flatten]] bool Value::read_strings_at(std::string_view name, std::vector<std::string_view>& out) const {
  out.clear();
  for (const Value element : elements()) {
    const std::optional<std::string_view> text = element.string_at(name);
    if (!text) return false;
    out.push_back(*text);
  }
  return type() == Type::array;
}

[[gnu::flatten]] void Value::pick_into(std::span<const std::string_view> names, std::span<Value> values) const {
  for (const Member& member : members()) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (is_same_text(member.name, names[i])) values[i] = member.value;
    }
  }
}

[[gnu::flatten]] bool Value::read_shape(std::vector<std::int64_t>& out) const {
  out.clear();
  for (const Value element : elements()) {
    const std::int64_t extent = element.integer().value_or(-1);
    if (extent < 0 || out.size() == limits::kRank) return false;
    out.push_back(extent);
  }
  return type() == Type::array;
}

struct Document::Parser {
  dom::parser dom;
};

std::vector<std::unique_ptr<Document::Parser>>& Document::idle_parsers() {
  thread_local std::vector<std::unique_ptr<Parser>> parsers;
  return parsers;
}

void Document::Recycle::operator()(Parser* parser) const {
  std::unique_ptr<Parser> owned(parser);
  if (parser->dom.capacity() <= limits::kMiB) idle_parsers().push_back(std::move(owned));
}

Result<Document> Document::parse(const Buffer& text) {
  Document document;
  if (idle_parsers().empty()) idle_parsers().push_back(std::make_unique<Parser>());
  document.parser_.reset(idle_parsers().back().release());
  idle_parsers().pop_back();

  dom::parser& parser = document.parser_->dom;
  dom::element root;
  const auto try_parse = [&](const Buffer& bytes) {
    if (parser.capacity() <= bytes.size()) {
      const auto error = parser.allocate(bytes.size() + 1, limits::kNestingDepth + 1);
      if (error != simdjson::SUCCESS) return error;
    }
    const std::string_view padded = bytes.view();
    return parser.parse(padded.data(), padded.size(), false).get(root);
  };
  simdjson::error_code error = try_parse(text);
  if (error != simdjson::SUCCESS && error != simdjson::MEMALLOC) {
    const Repaired repaired = repair(text.view());
    document.was_cut_ = repaired.was_cut;
    error = try_parse(Buffer(repaired.text));
  }
  if (error == simdjson::MEMALLOC) return fail(Cause::limit, "There is not enough memory to parse the file");
  if (error == simdjson::EMPTY) return fail(Cause::truncated, "The file is empty, where JSON is expected");
  if (error != simdjson::SUCCESS) return fail(Cause::corrupt, "The file is not valid JSON, or is cut short");
  document.root_ = Value(wrap(root));
  return document;
}

}  // namespace ckptdb::json
