#pragma once

#include "db/sqlite.h"
#include "model/checkpoint.h"

namespace ckptdb::db {

// Stores items. A tree that several items share is stored once.
class ItemWriter {
 public:
  explicit ItemWriter(Connection& index);

  void add(std::int64_t checkpoint_id, const model::Item& item, const model::Sizes& sizes,
           const model::PerRole<Amount>& stored_by_role);

 private:
  std::int64_t intern(const model::Tree& tree);
  void add_leaves(std::int64_t tree_id, std::span<const model::Leaf> leaves);
  void add_stored_bytes(std::int64_t item_id, std::span<const Amount> sizes);

  Connection& index_;
  std::string digits_;
};

// The text that an `identity` column holds for a hash.
std::string identity_text(const Hash& hash);

}  // namespace ckptdb::db
