#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/tensor_file.h"
#include "normalise/build_tree.h"
#include "util/cache.h"

namespace ckptdb::formats {

// What a cached reading depends on besides the item's bytes: the hints, and the run that the item seems to lie in.
Hash key_of_run(const ItemPlace& place, const model::ItemHints& hints);

// Turns the leaves of a file into an item. The steps of a run have the same leaves, so they share one tree, which is
// sorted and named once. Any thread may call build().
class ItemBuilder {
 public:
  // `format` is a string literal, for `items.format`.
  ItemBuilder(std::string_view format, normalise::KeyStyle style) : format_(format), style_(style) {}

  Reading build(FileLeaves leaves, const ItemPlace& place, const model::ItemHints& hints);

 private:
  struct SortedTree {
    model::Tree tree;
    std::vector<std::uint32_t> origins;  // Each leaf's position in the file.
  };

  [[nodiscard]] SortedTree sort_and_build(FileLeaves& leaves, const model::ItemHints& hints) const;

  static constexpr std::size_t kCacheBytes = std::size_t{3} << 20;

  std::string_view format_;
  normalise::KeyStyle style_;
  Cache<SortedTree> trees_{kCacheBytes};
};

}  // namespace ckptdb::formats
