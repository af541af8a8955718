#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.h"

// A Python pickle as plain data. A global stays two strings and a call stays its arguments, so nothing is looked up
// and nothing runs.
namespace ckptdb::pickle {

enum class Kind : std::uint8_t {
  absent,  // What a look-up gives that finds nothing.
  none,
  boolean,
  integer,
  large_integer,  // It does not fit in 64 bits, and its value is not kept.
  real,
  text,
  bytes,
  global,
  // The rest can hold other values.
  tuple,
  list,  // Also a set.
  dict,
  object,  // The result of a call.
  persistent_id,
};

// Only this much of a longer text or byte string is kept.
constexpr std::int64_t kKeptBytes = 1024;

// A node's number. With kSmallInteger set, the other bits are an integer that needs no node.
using Ref = std::uint32_t;
constexpr Ref kSmallInteger = 1U << 31U;

struct Node {
  Kind kind;
  std::uint32_t start = 0;  // Of its children in Document::slots, or of its text in Document::text.
  std::int64_t size = 0;    // Its children, or the full length of its text.
  std::int64_t number = 0;  // Its value, its text's offset in the input, or the room that its children have.
};

// Where a text or byte string lies in the input.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t length = 0;
};

class Value;

struct Document {
  // Every document starts with these nodes.
  enum Fixed : std::uint8_t { kAbsent, kNone, kFalse, kTrue, kEmptyTuple };
  // The children of an object.
  enum Field : std::uint8_t { kCallable, kArguments, kState, kEntries, kElements, kFieldCount };

  std::vector<Node> nodes;
  std::vector<Ref> slots;
  std::string text;
  Ref root_ref = kAbsent;

  [[nodiscard]] Value root() const;
};

// One value of a Document, which must outlive it. Asking for what it does not have gives an absent or empty result.
// Values may be shared, and may contain themselves.
class Value {
 public:
  Value(const Document& document, Ref ref) : document_(&document), ref_(ref) {}

  [[nodiscard]] Ref ref() const { return ref_; }
  [[nodiscard]] Kind kind() const { return is_small() ? Kind::integer : node().kind; }
  [[nodiscard]] bool exists() const { return ref_ != Document::kAbsent; }
  [[nodiscard]] bool is_true() const { return ref_ == Document::kTrue; }

  [[nodiscard]] std::optional<std::int64_t> integer() const {
    if (is_small()) return ref_ & ~kSmallInteger;
    return node().kind == Kind::integer ? std::optional(node().number) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> real() const {
    return kind() == Kind::real ? std::optional(std::bit_cast<double>(node().number)) : std::nullopt;
  }

  // Of a text or byte string.
  [[nodiscard]] bool is_string() const { return kind() == Kind::text || kind() == Kind::bytes; }
  [[nodiscard]] Extent extent() const { return is_string() ? Extent{node().number, node().size} : Extent{}; }
  [[nodiscard]] std::string_view text() const {
    if (!is_string()) return {};
    const Node& own = node();
    return {document_->text.data() + own.start,
            static_cast<std::size_t>(own.size < kKeptBytes ? own.size : kKeptBytes)};
  }

  // Of a global.
  [[nodiscard]] std::string_view module() const { return child_if(Kind::global, 0).text(); }
  [[nodiscard]] std::string_view name() const { return child_if(Kind::global, 1).text(); }

  // False for a global that is known by a number, by the result of a call, or by a text that was not kept whole.
  [[nodiscard]] bool has_plain_name() const {
    const auto is_plain = [](Value part) { return part.kind() == Kind::text && part.extent().length <= kKeptBytes; };
    return is_plain(child_if(Kind::global, 0)) && is_plain(child_if(Kind::global, 1));
  }

  // Of a tuple or list.
  [[nodiscard]] std::size_t size() const { return kind() == Kind::tuple || kind() == Kind::list ? node().size : 0; }
  [[nodiscard]] Value at(std::size_t index) const { return index < size() ? child(index) : absent(); }

  // Of a dict. Entries come in the order in which they were saved.
  [[nodiscard]] std::size_t entry_count() const { return kind() == Kind::dict ? node().size / 2 : 0; }
  [[nodiscard]] Value key(std::size_t index) const { return child(2 * index); }
  [[nodiscard]] Value value(std::size_t index) const { return child(2 * index + 1); }
  [[nodiscard]] Value operator[](std::string_view wanted) const {
    for (std::size_t i = entry_count(); i-- > 0;) {
      if (key(i).is_string() && is_same_text(key(i).text(), wanted)) return value(i);
    }
    return absent();
  }

  // Of an object.
  [[nodiscard]] Value callable() const { return child_if(Kind::object, Document::kCallable); }
  [[nodiscard]] Value arguments() const { return child_if(Kind::object, Document::kArguments); }
  [[nodiscard]] Value state() const { return child_if(Kind::object, Document::kState); }
  [[nodiscard]] Value elements() const { return child_if(Kind::object, Document::kElements); }

  // A dict itself, or the dict of what was set in an object such as an OrderedDict.
  [[nodiscard]] Value entries() const {
    return kind() == Kind::dict ? *this : child_if(Kind::object, Document::kEntries);
  }

  [[nodiscard]] Value empty_tuple() const { return {*document_, Document::kEmptyTuple}; }

  // What a persistent id consists of.
  [[nodiscard]] Value id() const { return child_if(Kind::persistent_id, 0); }

 private:
  [[nodiscard]] bool is_small() const { return (ref_ & kSmallInteger) != 0; }
  [[nodiscard]] const Node& node() const { return document_->nodes[ref_]; }
  [[nodiscard]] Value absent() const { return {*document_, Document::kAbsent}; }
  [[nodiscard]] Value child(std::size_t index) const { return {*document_, document_->slots[node().start + index]}; }
  [[nodiscard]] Value child_if(Kind wanted, std::size_t index) const {
    return kind() == wanted ? child(index) : absent();
  }

  const Document* document_;
  Ref ref_;
};

inline Value Document::root() const { return {*this, root_ref}; }

}  // namespace ckptdb::pickle
