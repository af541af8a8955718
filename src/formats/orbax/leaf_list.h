#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/orbax/tree_metadata.h"

namespace ckptdb::orbax {

// Collects the leaves of a `_METADATA`, however its text is parsed.
class LeafList {
 public:
  explicit LeafList(TreeMetadata& metadata) : metadata_(metadata), text_(metadata.raw_tree.text) {}

  // The keys start as those of the leaf before, since most of them repeat. Set them in order from depth 0.
  void set_key(std::size_t depth, std::string_view key);

  // Adds a leaf with the first `depth` keys.
  Result<> add(std::size_t depth, std::string_view value_type, bool is_skipped,
               std::optional<model::Shape> write_shape);

 private:
  TreeMetadata& metadata_;
  Arena& text_;
  std::vector<std::string_view> keys_;
  std::string_view value_type_ = "";
};

}  // namespace ckptdb::orbax
