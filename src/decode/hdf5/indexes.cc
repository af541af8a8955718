#include "decode/hdf5/indexes.h"

#include <algorithm>
#include <bit>

namespace ckptdb::hdf5 {
namespace {

// A tree of this height holds far more than kMostMetadataBytes allows.
constexpr unsigned kMostTreeLevels = 8;

class SymbolTable {
 public:
  explicit SymbolTable(Space& space) : space_(space) {}

  Result<std::vector<Link>> read(Address tree, Address heap) && {
    ByteCursor in = CKPTDB_TRY(space_.read_signed(heap, 32, "HEAP"));
    in.bytes(4);
    const std::uint64_t size = in.little_endian(8);
    in.bytes(8);
    names_ = CKPTDB_TRY(space_.read(in.little_endian(8), size));
    CKPTDB_TRY(read_node(tree, kMostTreeLevels));
    return std::move(links_);
  }

 private:
  Result<> read_node(Address address, unsigned level_above) {
    constexpr std::uint64_t kHeaderBytes = 24;
    ByteCursor in = CKPTDB_TRY(space_.read_signed(address, kHeaderBytes, "TREE"));
    const bool is_of_group = in.byte() == 0;
    const unsigned level = in.byte();
    const std::uint64_t count = in.little_endian(2);
    if (!is_of_group || level >= level_above) return malformed("B-tree");
    const std::string entries(CKPTDB_TRY(space_.read(address + kHeaderBytes, 16 * count)));
    for (in = ByteCursor(entries); in.remaining() > 0;) {
      in.bytes(8);
      const Address child = in.little_endian(8);
      CKPTDB_TRY(level > 0 ? read_node(child, level) : read_symbols(child));
    }
    return {};
  }

  Result<> read_symbols(Address address) {
    constexpr std::uint64_t kSoftLink = 2;
    ByteCursor in = CKPTDB_TRY(space_.read_signed(address, 8, "SNOD"));
    in.bytes(2);
    const std::uint64_t count = in.little_endian(2);
    for (in = ByteCursor(CKPTDB_TRY(space_.read(address + 8, 40 * count))); in.remaining() > 0;) {
      const std::uint64_t start = in.little_endian(8);
      const Address header = in.little_endian(8);
      const bool is_soft = in.little_endian(4) == kSoftLink;
      in.bytes(20);
      const std::size_t end = names_.find('\0', start);
      if (end == std::string::npos || (header == kNoAddress && !is_soft)) return malformed("symbol table");
      CKPTDB_TRY(space_.spend(end - start));
      std::string name = names_.substr(start, end - start);
      // libhdf5 finds a name by a binary search.
      if (!links_.empty() && links_.back().name >= name) return malformed("symbol table");
      links_.push_back({std::move(name), is_soft ? kNoAddress : header});
    }
    return {};
  }

  Space& space_;
  std::string names_;
  std::vector<Link> links_;
};

// The bytes in which HDF5 writes a number of at most `most`.
std::size_t width_for(std::uint64_t most) { return (std::bit_width(most | 1U) - 1) / 8 + 1; }

// Its blocks stand in rows. Those of the first two rows have one size, which then doubles with each row.
class FractalHeap {
 public:
  explicit FractalHeap(Space& space) : space_(space) {}

  Result<> open(Address address) {
    ByteCursor in = CKPTDB_TRY(space_.read_summed(address, 142, "FRHP"));
    in.bytes(4 + 2);
    const std::uint64_t largest_object = in.little_endian(4);
    in.bytes(12 * 8);
    row_length_ = in.little_endian(2);
    first_size_ = in.little_endian(8);
    largest_size_ = in.little_endian(8);
    offset_width_ = (in.little_endian(2) + 7) / 8;
    in.bytes(2);
    const Address root = in.little_endian(8);
    const std::uint64_t rows = in.little_endian(2);
    if (row_length_ == 0 || first_size_ == 0 || first_size_ > largest_size_ || largest_size_ > UINT32_MAX ||
        offset_width_ > 8) {
      return malformed("fractal heap");
    }
    length_width_ = std::min(width_for(largest_size_ - 1), width_for(largest_object));
    if (rows == 0) {
      blocks_ = {root};
      return {};
    }
    in = CKPTDB_TRY(space_.read_summed(root, 13 + offset_width_ + 8 * rows * row_length_, "FHIB"));
    in.bytes(9 + offset_width_);
    while (in.remaining() > 0) blocks_.push_back(in.little_endian(8));
    return {};
  }

  Result<std::string> object(std::string_view id) {
    ByteCursor in(id);
    if (in.byte() != 0) return not_read("a very large attribute in its newer form");
    std::uint64_t offset = in.little_endian(offset_width_);
    const std::uint64_t length = in.little_endian(length_width_);
    std::uint64_t size = first_size_;
    for (std::size_t first = 0; first < blocks_.size() && !in.failed(); first += row_length_) {
      if (size > largest_size_) return not_read("a very large group in its newer form");
      if (const std::uint64_t column = offset / size; column < row_length_) {
        if (first + column >= blocks_.size() || offset % size + length > size) break;
        CKPTDB_TRY(space_.locate(blocks_[first + column], size));
        return std::string(CKPTDB_TRY(space_.read(blocks_[first + column] + offset % size, length)));
      }
      offset -= size * row_length_;
      if (first > 0) size *= 2;
    }
    return malformed("fractal heap");
  }

 private:
  Space& space_;
  std::uint64_t row_length_ = 0;
  std::uint64_t first_size_ = 0;
  std::uint64_t largest_size_ = 0;
  std::size_t offset_width_ = 0;
  std::size_t length_width_ = 0;
  std::vector<Address> blocks_;
};

// A B-tree of version 2, whose records name the objects of a fractal heap.
class NameIndex {
 public:
  NameIndex(Space& space, FractalHeap& heap) : space_(space), heap_(heap) {}

  Result<std::vector<std::string>> read(Address address) && {
    constexpr std::uint8_t kOfLinks = 5;
    ByteCursor in = CKPTDB_TRY(space_.read_summed(address, 34, "BTHD"));
    in.byte();
    id_start_ = in.byte() == kOfLinks ? 4 : 0;
    const std::uint64_t node_bytes = in.little_endian(4);
    record_bytes_ = in.little_endian(2);
    const std::uint64_t depth = in.little_endian(2);
    in.bytes(2);
    const Address root = in.little_endian(8);
    const std::uint64_t count = in.little_endian(2);
    if (record_bytes_ <= id_start_ || node_bytes < kNodeOverhead || depth >= kMostTreeLevels)
      return malformed("B-tree");
    find_widths(node_bytes - kNodeOverhead, depth);
    if (count > 0) CKPTDB_TRY(read_node(root, count, depth));
    return std::move(messages_);
  }

 private:
  static constexpr std::uint64_t kNodeOverhead = 10;

  // A pointer to a child has that child's count of records, and above the leaves' parents its subtree's count too.
  void find_widths(std::uint64_t room, std::uint64_t depth) {
    std::uint64_t most_below = room / record_bytes_;
    count_width_ = width_for(most_below);
    pointer_bytes_ = {0};
    for (std::uint64_t level = 1; level <= depth; ++level) {
      const std::uint64_t pointer = 8 + count_width_ + (level > 1 ? width_for(most_below) : 0);
      const std::uint64_t most = (room - std::min(room, pointer)) / (record_bytes_ + pointer);
      most_below = (most + 1) * most_below + most;
      pointer_bytes_.push_back(pointer);
    }
  }

  Result<> read_node(Address address, std::uint64_t count, std::size_t level) {
    const std::uint64_t pointer = pointer_bytes_[level];
    const std::uint64_t length = 6 + count * record_bytes_ + (count + 1) * pointer;
    const std::string node(CKPTDB_TRY(space_.read_summed(address, length, level > 0 ? "BTIN" : "BTLF")).rest());
    ByteCursor in(node);
    in.bytes(2);
    for (std::uint64_t i = 0; i < count; ++i) {
      CKPTDB_TRY(space_.spend(sizeof(Link)));
      messages_.push_back(CKPTDB_TRY(heap_.object(in.bytes(record_bytes_).substr(id_start_))));
    }
    while (in.remaining() > 0) {
      ByteCursor child(in.bytes(pointer));
      const Address below = child.little_endian(8);
      CKPTDB_TRY(read_node(below, child.little_endian(count_width_), level - 1));
    }
    return {};
  }

  Space& space_;
  FractalHeap& heap_;
  std::size_t id_start_ = 0;
  std::uint64_t record_bytes_ = 0;
  std::size_t count_width_ = 0;
  std::vector<std::uint64_t> pointer_bytes_;  // By level.
  std::vector<std::string> messages_;
};

}  // namespace

Result<std::vector<Link>> read_symbol_table(Space& space, Address tree, Address heap) {
  return SymbolTable(space).read(tree, heap);
}

Result<std::vector<std::string>> read_dense_messages(Space& space, Address tree, Address heap) {
  FractalHeap objects(space);
  CKPTDB_TRY(objects.open(heap));
  return NameIndex(space, objects).read(tree);
}

}  // namespace ckptdb::hdf5
