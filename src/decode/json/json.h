#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "util/buffer.h"
#include "util/result.h"

// JSON as Python writes it: NaN, Infinity, huge integers and lone surrogates included. A BOM is skipped.
namespace ckptdb::json {

enum class Type : std::uint8_t { absent, null, boolean, integer, real, string, array, object };

// A place in a parsed document. It has the layout of simdjson's, which keeps simdjson's header out of ours.
struct Handle {
  const void* document = nullptr;
  std::size_t index = 0;
  bool operator==(const Handle&) const = default;
};

template <typename T>
class Iterator {
 public:
  explicit Iterator(Handle at = {}) : at_(at) {}
  T operator*() const;
  Iterator& operator++();
  bool operator==(const Iterator&) const = default;

 private:
  Handle at_;
};

template <typename T>
struct Range {
  Iterator<T> first;
  Iterator<T> last;
  [[nodiscard]] Iterator<T> begin() const { return first; }
  [[nodiscard]] Iterator<T> end() const { return last; }
};

struct Member;

// Valid while its Document lives. Asking for what it is not gives nothing, so lookups can be chained.
class Value {
 public:
  Value() = default;
  explicit Value(Handle at) : at_(at) {}

  [[nodiscard]] Type type() const;
  [[nodiscard]] bool exists() const { return at_.document != nullptr; }
  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;  // Integers too. May be NaN or infinite.
  [[nodiscard]] std::optional<std::string_view> string() const;

  // The text of a number that neither int64 nor a finite double holds: `NaN`, `-Infinity`, or a huge integer.
  [[nodiscard]] std::optional<std::string> unusual_number() const;

  [[nodiscard]] Range<Value> elements() const;
  [[nodiscard]] Range<Member> members() const;
  Value operator[](std::string_view name) const;

  [[nodiscard]] std::optional<std::string_view> string_at(std::string_view name) const;

  // Several members in one pass.
  template <typename... Names>
  [[nodiscard]] std::array<Value, sizeof...(Names)> pick(const Names&... names) const {
    std::array<Value, sizeof...(Names)> values;
    pick_into(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }

  // Fills `out` from an array of at most limits::kRank integers, none negative.
  bool read_shape(std::vector<std::int64_t>& out) const;

 private:
  void pick_into(std::span<const std::string_view> names, std::span<Value> values) const;

  Handle at_;
};

struct Member {
  std::string_view name;
  Value value;
};

template <>
Value Iterator<Value>::operator*() const;
template <>
Iterator<Value>& Iterator<Value>::operator++();
template <>
Member Iterator<Member>::operator*() const;
template <>
Iterator<Member>& Iterator<Member>::operator++();

class Document {
 public:
  static Result<Document> parse(const Buffer& text);
  static Result<Document> parse(std::string_view text) { return parse(Buffer(text)); }

  [[nodiscard]] Value root() const { return root_; }

  // Whether values nested deeper than limits::kNestingDepth were replaced by null.
  [[nodiscard]] bool was_cut() const { return was_cut_; }

 private:
  struct Parser;
  struct Recycle {
    void operator()(Parser* parser) const;
  };
  static std::vector<std::unique_ptr<Parser>>& idle_parsers();

  std::unique_ptr<Parser, Recycle> parser_;
  Value root_;
  bool was_cut_ = false;
};

}  // namespace ckptdb::json
