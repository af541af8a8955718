#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decode/ocdbt/node.h"
#include "decode/zarr/inventory.h"

namespace ckptdb::orbax {

// For each leaf of a tree, its array or null.
using Matches = std::vector<const zarr::Array*>;

// What the OCDBT database of a whole item must hold, worked out from its arrays' names and zarr metadata alone.
// The steps of a run differ only in the lengths and places of their chunks, so each is compared with this in one pass.
class ExpectedStore {
 public:
  // `matches` point into `inventory`, which is that of an item with no fault.
  ExpectedStore(zarr::Inventory inventory, Matches matches);

  // The keys of every array's metadata and chunks. It is empty if the arrays' keys cannot be predicted.
  [[nodiscard]] std::string_view coded_keys() const { return coded_keys_; }

  // Returns the stored bytes of the tree's leaves, or nothing if some metadata differs or a chunk is cut short.
  // `node` must have coded_keys().
  [[nodiscard]] std::optional<std::vector<Amount>> measure(const ocdbt::Node& node) const;

  // These arrays hold the sizes of the item that this was made from. Use measure() for another item's sizes.
  [[nodiscard]] const std::vector<zarr::Array>& arrays() const { return inventory_.arrays(); }
  [[nodiscard]] const Matches& matches() const { return matches_; }

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  zarr::Inventory inventory_;
  Matches matches_;
  std::string coded_keys_;
};

}  // namespace ckptdb::orbax
