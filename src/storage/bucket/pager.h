#pragma once

#include <unordered_set>

#include "storage/bucket/store.h"

namespace ckptdb::bucket {

// Follows a listing from page to page, and fails if the listing would never end.
class Pager {
 public:
  Pager(Store& store, Query query) : store_(store), query_(std::move(query)) {}

  [[nodiscard]] bool is_done() const { return is_done_; }

  // Only the last page may be empty.
  Result<Page> next();

 private:
  Store& store_;
  Query query_;
  bool is_done_ = false;
  std::unordered_set<std::size_t> token_hashes_;
};

// Whether any key under `prefix` sorts after `key`. It asks for a delimited listing of each directory above `key`.
Result<bool> has_keys_after(Store& store, std::string_view prefix, const std::string& key);

}  // namespace ckptdb::bucket
