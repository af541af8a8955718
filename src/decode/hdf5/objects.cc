#include "decode/hdf5/objects.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_set>
#include <utility>

#include "model/tree.h"
#include "util/text.h"

namespace ckptdb::hdf5 {
namespace {

// NOLINTNEXTLINE(performance-enum-size): the field has 16 bits.
enum class Message : std::uint16_t {
  dataspace = 0x01,
  link_info = 0x02,
  datatype = 0x03,
  link = 0x06,
  external_files = 0x07,
  layout = 0x08,
  filters = 0x0b,
  attribute = 0x0c,
  continuation = 0x10,
  symbol_table = 0x11,
  attribute_info = 0x15,
};

enum class TypeClass : std::uint8_t { integer = 0, real = 1, text = 3, enumeration = 8, variable_length = 9 };

struct Datatype {
  TypeClass type_class;
  std::uint64_t bits;  // Their meaning depends on the class.
  std::int64_t bytes;
  std::optional<std::string_view> dtype{};

  [[nodiscard]] bool is_text() const {
    return type_class == TypeClass::text || (type_class == TypeClass::variable_length && (bits & 0xfU) == 1);
  }
};

std::optional<std::string_view> integer_name(const Datatype& type) {
  constexpr std::array<std::string_view, 4> kSigned = {"int8", "int16", "int32", "int64"};
  constexpr std::array<std::string_view, 4> kUnsigned = {"uint8", "uint16", "uint32", "uint64"};
  const auto bytes = static_cast<std::uint64_t>(type.bytes);
  if (!std::has_single_bit(bytes) || bytes > 8) return std::nullopt;
  return ((type.bits & 8U) != 0 ? kSigned : kUnsigned)[std::countr_zero(bytes)];
}

std::optional<std::string_view> real_name(const Datatype& type, ByteCursor& in) {
  constexpr unsigned kVaxOrder = 0x40;
  in.byte();
  const int exponent = in.byte();
  in.byte();
  const int mantissa = in.byte();
  if ((type.bits & kVaxOrder) != 0 || 1 + exponent + mantissa != 8 * type.bytes) return std::nullopt;
  if (exponent == 5 && mantissa == 10) return "float16";
  if (exponent == 8 && mantissa == 7) return "bfloat16";
  if (exponent == 8 && mantissa == 23) return "float32";
  return exponent == 11 && mantissa == 52 ? std::optional<std::string_view>("float64") : std::nullopt;
}

Result<Datatype> parse_datatype(std::string_view message) {
  ByteCursor in(message);
  Datatype type{static_cast<TypeClass>(in.byte() & 0xfU), in.little_endian(3),
                static_cast<std::int64_t>(in.little_endian(4))};
  if (type.type_class == TypeClass::integer || type.type_class == TypeClass::real) {
    const bool has_offset = in.little_endian(2) != 0;
    if (std::cmp_equal(in.little_endian(2), 8 * type.bytes) && !has_offset)
      type.dtype = type.type_class == TypeClass::integer ? integer_name(type) : real_name(type, in);
  } else if (type.type_class == TypeClass::enumeration && type.bits == 2 && type.bytes == 1) {
    if (contains(in.rest(), "FALSE")) type.dtype = "bool";
  }
  if (in.failed() || type.bytes == 0) return malformed("datatype");
  return type;
}

Result<std::vector<std::int64_t>> parse_dataspace(std::string_view message) {
  constexpr std::size_t kMostRank = 32;
  constexpr std::uint8_t kNullSpace = 2;
  ByteCursor in(message);
  const std::uint8_t version = in.byte();
  std::vector<std::int64_t> shape(in.byte());
  in.byte();
  if (version == 1) in.bytes(5);
  if (version == 2 && in.byte() == kNullSpace) return std::vector<std::int64_t>{0};
  for (std::int64_t& extent : shape) extent = static_cast<std::int64_t>(in.little_endian(8));
  if (in.failed() || version == 0 || version > 2 || shape.size() > kMostRank ||
      std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    return malformed("dataspace");
  }
  return shape;
}

Result<Link> parse_link(std::string_view message) {
  ByteCursor in(message);
  in.byte();
  const unsigned flags = in.byte();
  const bool is_hard = (flags & 8U) == 0 || in.byte() == 0;
  in.bytes(((flags & 4U) != 0 ? 8 : 0) + ((flags & 16U) != 0 ? 1 : 0));
  Link link{std::string(in.bytes(in.little_endian(1U << (flags & 3U)))), is_hard ? in.little_endian(8) : kNoAddress};
  if (in.failed()) return malformed("link");
  return link;
}

class ObjectReader {
 public:
  ObjectReader(Space& space, WantsText wants_text) : space_(space), wants_text_(wants_text) {}

  Result<Object> read(Address address) && {
    const std::string_view start = CKPTDB_TRY(space_.read(address, 12));
    is_new_ = start.starts_with("OHDR");
    CKPTDB_TRY(is_new_ ? read_new_header(address, start[5]) : read_old_header(address, ByteCursor(start)));
    for (std::size_t done = 0; done < continuations_.size();) {
      const auto [block, length] = continuations_[done++];
      if (length < 8) return malformed("object header");
      const ByteCursor in = CKPTDB_TRY(is_new_ ? space_.read_summed(block, length - 4, "OCHK")  //
                                               : space_.read_signed(block, length, ""));
      CKPTDB_TRY(read_messages(block + (is_new_ ? 4 : 0), std::string(in.rest())));
    }
    if (layout_) {
      object_.dataset = CKPTDB_TRY(make_dataset());
    } else if (!is_group_ && (!type_ || shape_)) {
      return malformed("object header");  // Only a named datatype is neither a group nor a dataset.
    }
    return std::move(object_);
  }

 private:
  struct Extent {
    Address address;
    std::uint64_t length;
  };

  Result<> read_old_header(Address address, ByteCursor start) {
    constexpr std::uint64_t kPrefixBytes = 16;
    if (start.byte() != 1) return malformed("object header");
    start.bytes(7);
    continuations_.push_back({address + kPrefixBytes, start.little_endian(4)});
    return {};
  }

  Result<> read_new_header(Address address, std::uint8_t flags) {
    has_creation_order_ = (flags & 4U) != 0;
    const std::uint64_t width = 1U << (flags & 3U);
    const std::uint64_t prefix = 6 + ((flags & 0x20U) != 0 ? 16 : 0) + ((flags & 0x10U) != 0 ? 4 : 0) + width;
    const std::uint64_t length =
        ByteCursor(CKPTDB_TRY(space_.read(address + prefix - width, width))).little_endian(width);
    CKPTDB_TRY(space_.locate(address + prefix, length));
    const ByteCursor in = CKPTDB_TRY(space_.read_summed(address, prefix + length, "OHDR"));
    return read_messages(address + prefix, std::string(in.rest().substr(prefix - 4)));
  }

  // `block` is a copy, because a message may cause other reads.
  Result<> read_messages(Address address, const std::string& block) {
    constexpr unsigned kIsShared = 2;
    const std::size_t header_bytes = is_new_ ? (has_creation_order_ ? 6 : 4) : 8;
    for (ByteCursor in(block); in.remaining() >= header_bytes;) {
      ByteCursor header(in.bytes(header_bytes));
      const auto type = static_cast<Message>(header.little_endian(is_new_ ? 1 : 2));
      const std::string_view message = in.bytes(header.little_endian(2));
      if (in.failed()) return malformed("object header");
      const bool is_needed = type == Message::datatype || type == Message::dataspace || type == Message::attribute;
      if ((header.byte() & kIsShared) != 0 && is_needed) return not_read("a datatype or other message that is shared");
      CKPTDB_TRY(read_message(type, message, address + (message.data() - block.data())));
    }
    return {};
  }

  Result<> read_message(Message type, std::string_view message, Address address) {
    ByteCursor in(message);
    is_group_ |= type == Message::symbol_table || type == Message::link_info;
    switch (type) {
      case Message::dataspace:
        shape_ = CKPTDB_TRY(parse_dataspace(message));
        break;
      case Message::datatype:
        type_ = CKPTDB_TRY(parse_datatype(message));
        break;
      case Message::layout:
        return read_layout(in, address);
      case Message::filters:
        obstacle_ = "is compressed or filtered";
        break;
      case Message::external_files:
        obstacle_ = "lies in another file";
        break;
      case Message::link:
        return add_link(message);
      case Message::attribute:
        return add_attribute(message);
      case Message::link_info:
        return read_dense(in, 8, &ObjectReader::add_link);
      case Message::attribute_info:
        return read_dense(in, 2, &ObjectReader::add_attribute);
      case Message::continuation:
        continuations_.push_back({in.little_endian(8), in.little_endian(8)});
        break;
      case Message::symbol_table: {
        const Address tree = in.little_endian(8);
        object_.links = CKPTDB_TRY(read_symbol_table(space_, tree, in.little_endian(8)));
      }
    }
    return {};
  }

  Result<> read_layout(ByteCursor& in, Address address) {
    enum Storage : std::uint8_t { kCompact, kContiguous, kChunked, kVirtual };
    const std::uint8_t version = in.byte();
    const std::uint8_t storage = in.byte();
    layout_ = {kNoAddress, 0};
    if (version < 3 || version > 5) {
      obstacle_ = "has a layout of another version of HDF5";
    } else if (storage == kCompact) {
      layout_ = {address + 4, in.bytes(in.little_endian(2)).size()};
    } else if (storage == kContiguous) {
      layout_ = {in.little_endian(8), in.little_endian(8)};
    } else if (obstacle_.empty()) {
      obstacle_ = storage == kChunked ? "is stored in chunks" : "is a virtual dataset";
    }
    if (in.failed() || version == 0 || (version >= 3 && storage > kVirtual)) return malformed("layout");
    return {};
  }

  Result<> read_dense(ByteCursor& in, std::size_t order_bytes, Result<> (ObjectReader::*add)(std::string_view)) {
    in.byte();
    if ((in.byte() & 1U) != 0) in.bytes(order_bytes);
    const Address heap = in.little_endian(8);
    if (heap == kNoAddress) return {};
    const std::vector<std::string> messages = CKPTDB_TRY(read_dense_messages(space_, in.little_endian(8), heap));
    for (const std::string& message : messages) CKPTDB_TRY((this->*add)(message));
    return {};
  }

  Result<> add_link(std::string_view message) {
    object_.links.push_back(CKPTDB_TRY(parse_link(message)));
    return space_.spend(sizeof(Link));
  }

  Result<> add_attribute(std::string_view message) {
    ByteCursor in(message);
    const std::uint8_t version = in.byte();
    const bool has_shared_parts = in.byte() != 0 && version > 1;
    const std::array sizes = {in.little_endian(2), in.little_endian(2), in.little_endian(2)};
    if (version == 3) in.byte();
    std::array<std::string_view, 3> parts;
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = in.bytes(sizes[i] + (version == 1 ? -sizes[i] % 8 : 0));
    if (in.failed() || version == 0 || version > 3) return malformed("attribute");
    const std::string_view name = parts[0].substr(0, parts[0].find('\0'));
    CKPTDB_TRY(space_.spend(sizeof *object_.attributes.begin()));
    std::vector<std::string>& texts = object_.attributes[std::string(name)];
    if (!wants_text_(name)) return {};
    if (has_shared_parts) return not_read("an attribute with a shared datatype");
    const Datatype type = CKPTDB_TRY(parse_datatype(parts[1]));
    if (!type.is_text()) return {};
    const Amount count = model::element_count(CKPTDB_TRY(parse_dataspace(parts[2])));
    if (!count || *count > std::ssize(in.rest()) / type.bytes) return malformed("attribute");
    CKPTDB_TRY(space_.spend(*count * sizeof(std::string)));
    for (std::int64_t i = 0; i < *count; ++i) texts.push_back(CKPTDB_TRY(read_text(type, in.bytes(type.bytes))));
    return {};
  }

  Result<std::string> read_text(const Datatype& type, std::string_view element) {
    if (type.type_class == TypeClass::text) return std::string(element.substr(0, element.find('\0')));
    ByteCursor in(element);
    if (in.little_endian(4) == 0) return "";
    const Address collection = in.little_endian(8);
    return space_.global_object(collection, in.little_endian(4));
  }

  Result<Dataset> make_dataset() {
    const Amount bytes = type_ && shape_ ? times(model::element_count(*shape_), type_->bytes) : std::nullopt;
    if (!bytes || is_group_) return malformed("dataset");
    Dataset dataset{.dtype = type_->dtype,
                    .element_bytes = type_->bytes,
                    .is_text = type_->is_text(),
                    .is_big_endian = type_->dtype && (type_->bits & 1U) != 0,
                    .shape = std::move(*shape_),
                    .bytes = *bytes,
                    .obstacle = obstacle_};
    if (!obstacle_.empty() || layout_->address == kNoAddress) return dataset;
    if (dataset.dtype && std::cmp_not_equal(layout_->length, *bytes)) return malformed("dataset");
    dataset.offset = CKPTDB_TRY(space_.locate(layout_->address, *bytes));
    return dataset;
  }

  Space& space_;
  WantsText wants_text_;
  bool is_new_ = false;
  bool has_creation_order_ = false;
  bool is_group_ = false;
  std::vector<Extent> continuations_;
  std::optional<Datatype> type_;
  std::optional<std::vector<std::int64_t>> shape_;
  std::optional<Extent> layout_;
  std::string_view obstacle_;
  Object object_;
};

}  // namespace

Result<Object> read_object(Space& space, Address address, WantsText wants_text) {
  return ObjectReader(space, wants_text).read(address);
}

Result<Objects> read_objects(Space& space, WantsText wants_text) {
  Objects objects;
  // Headers lie between the datasets' elements. Taking them in the order of their addresses saves most of the reads.
  std::map<Address, std::string> waiting{{space.root(), ""}};
  std::unordered_set<Address> seen{space.root()};
  while (!waiting.empty()) {
    auto next = waiting.extract(waiting.begin());
    const std::string& path = next.mapped();
    if (std::cmp_greater_equal(std::ranges::count(path, '/'), kMostDepth))
      return fail(Cause::limit, fmt::format("The HDF5 file nests its groups over {} deep", kMostDepth));
    Object object = CKPTDB_TRY(read_object(space, next.key(), wants_text));
    for (Link& link : std::exchange(object.links, {})) {
      if (link.name.empty() || contains(link.name, "/")) return malformed("link");
      CKPTDB_TRY(space.spend(sizeof(Objects::value_type) + path.size() + link.name.size()));
      if (link.address != kNoAddress && seen.insert(link.address).second) {
        waiting[link.address] = path.empty() ? link.name : path + "/" + link.name;
      } else {
        object.links.push_back(std::move(link));
      }
    }
    if (!objects.emplace(std::move(next.mapped()), std::move(object)).second) return malformed("group");
  }
  return objects;
}

}  // namespace ckptdb::hdf5
