#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "util/buffer.h"
#include "util/result.h"

// JSON as Python writes it: NaN, Infinity, huge integers and lone surrogates included. A BOM is skipped.
namespace ckptdb::json {

enum class Type : std::uint8_t { absent, null, boolean, integer, real, string, array, object };

// Room for a copy of one of simdjson's elements or iterators, which keeps simdjson's header out of ours. Only json.cc
// looks inside, and it takes out the same type that it put in.
struct Opaque {
  alignas(8) std::array<std::byte, 16> bytes;
};

// Makes a single pass. Two iterators are equal if both are at the end, or neither is.
template <typename T>
class Iterator {
 public:
  Iterator() = default;
  Iterator(Opaque at, Opaque end) : at_(at), end_(end), is_at_end_(false) {}
  T operator*() const;
  Iterator& operator++();
  bool operator==(const Iterator& other) const { return is_at_end_ == other.is_at_end_; }

 private:
  Opaque at_{};
  Opaque end_{};
  bool is_at_end_ = true;
};

template <typename T>
struct Range {
  Iterator<T> first;
  [[nodiscard]] Iterator<T> begin() const { return first; }
  [[nodiscard]] Iterator<T> end() const { return {}; }
};

struct Member;

// It is valid while its Document lives. Asking for the wrong type gives an empty result, so lookups can be chained.
class Value {
 public:
  Value() = default;
  explicit Value(Opaque element) : element_(element), exists_(true) {}

  [[nodiscard]] Type type() const;
  [[nodiscard]] bool exists() const { return exists_; }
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

  // Fills `out` with string_at(name) of each element. Returns false unless this is an array, and all have that string.
  bool read_strings_at(std::string_view name, std::vector<std::string_view>& out) const;

  // Finds several members in one pass.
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

  template <typename T>
  [[nodiscard]] std::optional<T> get() const;

  Opaque element_{};
  bool exists_ = false;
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
