#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/options.h"
#include "model/recorded.h"
#include "model/tree.h"
#include "util/checked.h"

namespace ckptdb::model {

// Bytes per element of a dtype with NumPy's name. Types narrower than a byte are not packed.
Amount dtype_bytes(std::string_view dtype);

enum class LeafKind : std::uint8_t {
  array,
  number,  // A Python or NumPy scalar.
  string,
  empty,   // None, an empty container or a placeholder.
  opaque,  // Something that was saved in a way that we do not know.
};

// A role that a format's own structure proves, so that no guess is needed.
struct StatedRole {
  Role role;
  Text name{};  // The weight's name, dotted or as in `tensors.name`. An optimizer slot has no default name.
  Text slot{};
  bool is_uncounted = false;  // As a weight, its shape does not tell how many parameters it stands for.
};

// A leaf as a format describes it, before its name is normalised.
struct RawLeaf {
  std::span<const std::string_view> keys;
  LeafKind kind = LeafKind::array;
  bool is_random_key = false;
  Text value_type;
  Text dtype;
  std::optional<Shape> shape;
  std::optional<Shape> write_shape;
  Amount min_elements;  // Used only without a shape.
  Amount packed_bytes;  // The size in memory, for a dtype whose elements are not whole bytes.
  const StatedRole* stated = nullptr;
  Text mesh;
  Text partition_spec;
  Text storage_name;       // The array's name in the store, if that is not the keys joined by dots.
  bool is_stored = false;  // The leaf's data is in the array store.

  [[nodiscard]] bool is_stated_as(Role role) const { return stated != nullptr && stated->role == role; }
  [[nodiscard]] bool is_tensor() const { return kind == LeafKind::array || kind == LeafKind::number; }
};

struct RawTree {
  std::vector<RawLeaf> leaves;
  Arena text;                     // Owns what the views point to.
  std::vector<Scalar> scalars{};  // The values of the leaves that a ScalarPicker wants.

  // What to do with a leaf whose keys are a prefix of another's, as `a` is of `a/b`. Only flat names allow both.
  enum class Prefixes : std::uint8_t { drop, keep };

  // Puts the leaves in the natural order of their keys. Of leaves with the same keys, the last one stays. Returns
  // the position that each leaf had before.
  std::vector<std::uint32_t> sort(Prefixes prefixes = Prefixes::drop);

  [[nodiscard]] std::size_t memory_bytes() const { return text.bytes() + leaves.capacity() * sizeof(RawLeaf); }
};

// What is known about an item's leaves before it is read.
struct ItemHints {
  // How much of each tensor the item holds. Where several ranks each saved a slice, the true shapes are unknown.
  enum class Share : std::uint8_t { whole, first_slice, slice };

  std::optional<Role> role{};     // The role that the item's name suggests.
  std::vector<RoleRule> rules{};  // The user's rules that apply to this item.
  Share share = Share::whole;
  bool wants_scalars = true;  // False if the save has told its counters already, so that no read is spent on them.
};

}  // namespace ckptdb::model
