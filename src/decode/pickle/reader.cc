#include "decode/pickle/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "decode/pickle/input.h"
#include "decode/pickle/memo.h"
#include "decode/pickle/opcodes.h"
#include "util/arena.h"
#include "util/memory_gate.h"

namespace ckptdb::pickle {
namespace {

// The limits are looked at this often. So few opcodes cannot take much memory, whatever they are.
constexpr std::int64_t kOpcodesPerRound = 4096;

// Python's stack machine, over nodes. After an error it goes on with absent values until the opcode ends.
class Machine {
 public:
  Machine(RangedReader& file, std::int64_t offset, const Bounds& bounds, const Fold& fold)
      : input_(file, offset, std::min(bounds.end, file.size()), bounds.fetches),
        fold_(fold),
        opcodes_left_(bounds.opcodes) {
    // A state dict has about one node and three slots for every ten bytes.
    const std::int64_t bytes = std::clamp<std::int64_t>(std::min(bounds.end, file.size()) - offset, 0, 1 << 18);
    const std::int64_t guess = std::min(bytes / 10, bounds.opcodes);
    document_.nodes.reserve(guess);
    document_.slots.reserve(3 * guess);
    memo_.reserve(guess);
    document_.nodes.assign({{Kind::absent}, {Kind::none}, {Kind::boolean}, {Kind::boolean}, {Kind::tuple}});
  }

  [[gnu::flatten]] Pickle run() && {
    while (!is_done_ && is_within_limits()) {
      std::int64_t count = std::min(opcodes_left_, kOpcodesPerRound);
      opcodes_left_ -= count;
      for (; count > 0 && !is_done_ && !input_.error(); --count) step(static_cast<Opcode>(input_.byte()));
    }
    if (input_.error()) gather_unfinished();
    return {std::move(document_), input_.position(), input_.error(), std::move(globals_), opcodes_, has_gaps_};
  }

 private:
  // How things stood when a mark was opened.
  struct Mark {
    std::uint32_t floor;
    Ref oldest_changed;
    Ref nodes;
    std::uint32_t slots;
    std::uint32_t text;
    std::uint64_t memo;
  };

  [[gnu::noinline]] bool is_within_limits() {
    const std::size_t refs = document_.slots.size() + stack_.size() + globals_.size();
    const std::size_t bytes = document_.nodes.size() * sizeof(Node) + refs * sizeof(Ref) + document_.text.size() +
                              memo_.bytes() + marks_.size() * sizeof(Mark) + kept_text_bytes_;
    if (bytes > kMostDocumentBytes) input_.fail({Cause::limit, "The pickle's objects are over the limit of 256 MiB"});
    if (opcodes_left_ <= 0) input_.fail({Cause::limit, "The pickle has more opcodes than the limit"});
    if (!input_.error()) MemoryGate::admit(bytes);
    return !input_.error();
  }

  void step(Opcode opcode) {
    using enum Opcode;
    opcodes_[static_cast<std::uint8_t>(opcode)] = true;
    // clang-format off
    switch (opcode) {
      case proto:            return read_protocol();
      case frame:            return input_.skip(8);
      case stop:             return finish();

      case mark:             return open_mark();
      case pop:              return stack_.size() == floor_ ? drop_from(close_mark()) : drop_from(start_of_last(1));
      case pop_mark:         return drop_from(close_mark());
      case dup:              return push(top());

      case binput:           return remember(input_.byte());
      case long_binput:      return remember(input_.little_endian<4>());
      case memoize:          return memo_.push(top());
      case binget:           return recall(input_.byte());
      case long_binget:      return recall(input_.little_endian<4>());

      case none:             return push(Document::kNone);
      case newtrue:          return push(Document::kTrue);
      case newfalse:         return push(Document::kFalse);
      case binint1:          return push(kSmallInteger | input_.byte());
      case binint2:          return push(kSmallInteger | input_.little_endian<2>());
      case binint:           return push_integer(static_cast<std::int32_t>(input_.little_endian<4>()));
      case long1:            return read_long(input_.byte());
      case long4:            return read_long(input_.little_endian<4>());
      case decimal_int:
      case decimal_long:     return read_decimal();
      case binfloat:         return push_number(Kind::real, __builtin_bswap64(input_.little_endian<8>()));

      case short_binstring:
      case short_binunicode: return read_string(Kind::text, input_.byte());
      case binstring:
      case binunicode:       return read_string(Kind::text, input_.little_endian<4>());
      case binunicode8:      return read_string(Kind::text, input_.little_endian<8>());
      case short_binbytes:   return read_string(Kind::bytes, input_.byte());
      case binbytes:         return read_string(Kind::bytes, input_.little_endian<4>());
      case binbytes8:
      case bytearray8:       return read_string(Kind::bytes, input_.little_endian<8>());
      case next_buffer:      return input_.fail({Cause::unsupported, "The pickle keeps its arrays outside the file"});
      case readonly_buffer:  return;

      case empty_tuple:      return push(Document::kEmptyTuple);
      case tuple1:           return gather(Kind::tuple, start_of_last(1));
      case tuple2:           return gather(Kind::tuple, start_of_last(2));
      case tuple3:           return gather(Kind::tuple, start_of_last(3));
      case frozenset:
      case tuple:            return gather(Kind::tuple, close_mark());
      case empty_set:
      case empty_list:       return push(add({Kind::list}));
      case empty_dict:       return push(add({Kind::dict}));
      case append:           return void(insert(Kind::list, start_of_last(1)));
      case additems:
      case appends:          return insert_marked(Kind::list);
      case setitem:          return void(insert(Kind::dict, start_of_last(2)));
      case setitems:         return insert_marked(Kind::dict);

      case global:           return read_global();
      case stack_global:     return gather_global();
      case ext1:             return read_extension(1);
      case ext2:             return read_extension(2);
      case ext4:             return read_extension(4);
      case binpersid:        return gather(Kind::persistent_id, start_of_last(1));
      case reduce:
      case newobj:           return call(start_of_last(2));
      case newobj_ex:        return call(start_of_last(3));
      case obj:              return call_with_marked();
      case build:            return set_state();
    }
    // clang-format on
    malformed("it holds a byte that is no opcode");
  }

  [[gnu::cold, gnu::noinline]] void malformed(std::string_view why) {
    input_.fail({Cause::corrupt, fmt::format("The pickle is malformed near byte {}: {}", input_.position(), why)});
  }

  void read_protocol() {
    if (input_.byte() > 5) input_.fail({Cause::unsupported, "The pickle's protocol is later than 5"});
  }

  void finish() {
    document_.root_ref = top();
    is_done_ = true;
  }

  [[gnu::noinline]] void gather_unfinished() {
    const std::vector<Ref> loose = std::exchange(stack_, {});
    for (std::size_t i = 0; i < loose.size(); ++i) {
      if (kind_of(loose[i]) < Kind::tuple) continue;
      push(i > 0 && kind_of(loose[i - 1]) == Kind::text ? loose[i - 1] : Ref{Document::kNone});
      push(loose[i]);
    }
    gather(Kind::dict, 0);
    document_.root_ref = stack_.back();
  }

  // The stack.

  void push(Ref value) { stack_.push_back(value); }
  void drop_from(std::size_t start) { stack_.erase(stack_.begin() + static_cast<std::ptrdiff_t>(start), stack_.end()); }

  std::size_t start_of_last(std::size_t count) {
    if (stack_.size() - floor_ < count) make_up_operands(count);
    return stack_.size() - count;
  }

  [[gnu::cold, gnu::noinline]] void make_up_operands(std::size_t count) {
    malformed("an opcode lacks its operands");
    stack_.resize(floor_ + count, Document::kAbsent);
  }

  Ref top() { return stack_[start_of_last(1)]; }

  void open_mark() {
    marks_.push_back({floor_, std::exchange(oldest_changed_, kSmallInteger), static_cast<Ref>(document_.nodes.size()),
                      static_cast<std::uint32_t>(document_.slots.size()),
                      static_cast<std::uint32_t>(document_.text.size()), memo_.size()});
    floor_ = stack_.size();
  }

  // Returns where the marked values start.
  std::size_t close_mark() {
    if (marks_.empty()) {
      malformed("an opcode lacks its mark");
      return stack_.size();
    }
    const std::size_t start = std::exchange(floor_, marks_.back().floor);
    note_change(marks_.back().oldest_changed);
    marks_.pop_back();
    return start;
  }

  // The memo. Python numbers its entries in order, so a wide gap is no real pickle's.

  void remember(std::uint64_t index) {
    constexpr std::size_t kWidestGap = 256;
    if (index == memo_.size()) return memo_.push(top());
    if (index > memo_.size() + kWidestGap || index < memo_.settled()) return malformed("its memo is out of order");
    note_change(0);
    memo_.put(index, top());
  }

  void recall(std::uint64_t index) {
    if (const Ref value = memo_.at(index); value != Document::kAbsent) return push(value);
    if (index >= memo_.settled()) return malformed("it refers to an unknown value");
    has_gaps_ = true;
    push(Document::kNone);
  }

  // Plain values.

  Ref add(const Node& node) {
    document_.nodes.push_back(node);
    return document_.nodes.size() - 1;
  }

  void push_number(Kind kind, std::uint64_t bits) {
    push(add({.kind = kind, .number = static_cast<std::int64_t>(bits)}));
  }

  void push_integer(std::int64_t number) {
    number >= 0 && number < kSmallInteger ? push(kSmallInteger | number) : push_number(Kind::integer, number);
  }

  [[gnu::noinline]] void read_long(std::uint64_t width) {
    if (width > sizeof(std::int64_t)) {
      input_.skip(width);
      return push(add({Kind::large_integer}));
    }
    const std::string_view digits = input_.bytes(static_cast<std::int64_t>(width));
    std::uint64_t bits = !digits.empty() && static_cast<std::int8_t>(digits.back()) < 0 ? ~std::uint64_t{0} : 0;
    for (std::size_t i = digits.size(); i-- > 0;) bits = (bits << 8U) | static_cast<std::uint8_t>(digits[i]);
    push_integer(static_cast<std::int64_t>(bits));
  }

  // Python 2 writes an integer of over 32 bits as text.
  [[gnu::noinline]] void read_decimal() {
    const std::string_view digits = input_.line();
    std::int64_t number = 0;
    const bool fits = std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc{};
    fits ? push_integer(number) : push(add({Kind::large_integer}));
  }

  void read_string(Kind kind, std::uint64_t length) {
    const std::int64_t offset = input_.position();
    const std::size_t kept_from = document_.text.size();
    const std::uint64_t kept = std::min<std::uint64_t>(length, kKeptBytes);
    document_.text += input_.bytes(static_cast<std::int64_t>(kept));
    if (length > kept) input_.skip(length - kept);
    if (!input_.error())
      push(add({kind, static_cast<std::uint32_t>(kept_from), static_cast<std::int64_t>(length), offset}));
  }

  [[gnu::noinline]] void read_global() {
    for (int part = 0; part < 2; ++part) {
      const std::int64_t offset = input_.position();
      const std::string_view line = input_.line();
      push(add({Kind::text, static_cast<std::uint32_t>(document_.text.size()), std::ssize(line), offset}));
      document_.text += line;
    }
    gather_global();
  }

  // An extension is a global that is known only by a number.
  void read_extension(std::uint64_t width) {
    input_.skip(width);
    stack_.insert(stack_.end(), 2, Document::kNone);
    gather_global();
  }

  [[gnu::noinline]] void gather_global() {
    gather(Kind::global, start_of_last(2));
    if (input_.error()) return;
    globals_.push_back(stack_.back());
    note_change(0);
    must_keep_calls_ |= Value(document_, stack_.back()).name() == kLoadsInnerPickle;
  }

  // Containers and objects.

  // Replaces the values from `start` on with one node that has them as its children.
  void gather(Kind kind, std::size_t start) {
    std::vector<Ref>& slots = document_.slots;
    const Node node{kind, static_cast<std::uint32_t>(slots.size()), static_cast<std::int64_t>(stack_.size() - start)};
    for (std::size_t i = start; i < stack_.size(); ++i) slots.push_back(stack_[i]);
    drop_from(start);
    push(add(node));
  }

  // The callable is at `start`, and its arguments follow. Keyword arguments are not kept.
  void call(std::size_t start) {
    drop_from(start + 2);
    for (int field = Document::kState; field < Document::kFieldCount; ++field) push(Document::kAbsent);
    gather(Kind::object, start);
  }

  [[gnu::noinline]] void call_with_marked() {
    const std::size_t start = close_mark();
    if (start == stack_.size()) return malformed("an object has no class");
    gather(Kind::tuple, start + 1);
    call(start);
  }

  [[nodiscard]] Kind kind_of(Ref value) const { return Value(document_, value).kind(); }

  // Anything but an object has no place for a state, which is then dropped.
  void set_state() {
    const std::size_t start = start_of_last(2);
    const Ref target = stack_[start];
    if (kind_of(target) == Kind::object) {
      note_change(target);
      document_.slots[document_.nodes[target].start + Document::kState] = stack_.back();
    }
    drop_from(start + 1);
  }

  // Moves the values from `start` on into the list, dict or object below them. Returns true if the fold took them.
  [[gnu::noinline]] bool insert(Kind kind, std::size_t start) {
    const auto refuse = [&](std::string_view why) {
      malformed(why);
      return false;
    };
    if (start <= floor_) return refuse("values have no container");
    if (kind == Kind::dict && (stack_.size() - start) % 2 != 0) return refuse("a key has no value");
    Ref target = stack_[start - 1];
    note_change(target);
    const std::span<const Ref> values = std::span(stack_).subspan(start);
    if (fold_ && kind_of(target) == kind && !values.empty() && fold_({document_, target, values, has_gaps_})) {
      note_change(0);
      drop_from(start);
      return true;
    }
    if (kind_of(target) == Kind::object) {
      const std::size_t field =
          document_.nodes[target].start + (kind == Kind::dict ? Document::kEntries : Document::kElements);
      if (document_.slots[field] == Document::kAbsent) document_.slots[field] = add({kind});
      target = document_.slots[field];
    }
    if (kind_of(target) != kind) return refuse("values have no container");
    extend(document_.nodes[target], values);
    drop_from(start);
    return false;
  }

  void insert_marked(Kind kind) {
    const Mark mark = marks_.empty() ? Mark{} : marks_.back();
    const bool is_self_contained = oldest_changed_ >= mark.nodes;
    if (insert(kind, close_mark()) && is_self_contained && !must_keep_calls_) forget_since(mark);
  }

  // Children that outgrow their room move to twice as much.
  void extend(Node& container, std::span<const Ref> values) {
    std::vector<Ref>& slots = document_.slots;
    const std::int64_t size = container.size + std::ssize(values);
    if (size > container.number) {
      const std::size_t start = slots.size();
      container.number = std::max(size, 2 * container.number);
      slots.resize(start + container.number);
      std::copy_n(slots.begin() + container.start, container.size, slots.begin() + start);
      container.start = start;
    }
    std::copy(values.begin(), values.end(), slots.begin() + container.start + container.size);
    container.size = size;
  }

  // Forgetting what a fold has taken.

  // Something as old as `node` may now refer to the newest values, which therefore must stay. With 0, they always do.
  void note_change(Ref node) { oldest_changed_ = std::min(oldest_changed_, node); }

  // Texts stay, because Python shares them between objects: the names of attributes, tensors and files.
  [[gnu::noinline]] void forget_since(const Mark& mark) {
    const Ref first_new = mark.nodes;
    std::vector<std::pair<Node, std::string_view>> new_texts;
    for (Ref& entry : memo_.from(mark.memo)) {
      if (entry < first_new || (entry & kSmallInteger) != 0) continue;
      const Node& node = document_.nodes[entry];
      if (node.kind != Kind::text || node.size > kKeptBytes) {
        entry = Document::kAbsent;
        continue;
      }
      const std::string_view text = Value(document_, entry).text();
      auto kept = kept_texts_.find(text);
      if (kept == kept_texts_.end()) {
        kept = kept_texts_.emplace(text_arena_.keep(text), first_new + new_texts.size()).first;
        kept_text_bytes_ += text.size() + kBytesPerKeptText;
        new_texts.emplace_back(node, kept->first);
      }
      entry = kept->second;
    }
    memo_.settle();
    document_.nodes.resize(mark.nodes);
    document_.slots.resize(mark.slots);
    document_.text.resize(mark.text);
    for (auto& [node, text] : new_texts) {
      node.start = document_.text.size();
      document_.text += text;
      add(node);
    }
  }

  static constexpr std::size_t kBytesPerKeptText = 64;

  Input input_;
  const Fold& fold_;
  std::int64_t opcodes_left_;
  bool is_done_ = false;
  Document document_;
  std::vector<Ref> stack_;
  Memo memo_;
  std::vector<Ref> globals_;
  OpcodeSet opcodes_{};
  std::vector<Mark> marks_;
  std::uint32_t floor_ = 0;             // The stack below the latest mark is out of reach.
  Ref oldest_changed_ = kSmallInteger;  // Since the latest mark.
  bool must_keep_calls_ = false;        // The check of imports will look at them.
  bool has_gaps_ = false;
  Arena text_arena_;
  std::unordered_map<std::string_view, Ref> kept_texts_;
  std::size_t kept_text_bytes_ = 0;
};

}  // namespace

Pickle read_pickle(RangedReader& input, std::int64_t offset, Bounds bounds, const Fold& fold) {
  return Machine(input, offset, bounds, fold).run();
}

}  // namespace ckptdb::pickle
