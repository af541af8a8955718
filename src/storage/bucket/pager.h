#pragma once

#include <unordered_set>

#include "storage/bucket/store.h"

namespace ckptdb::bucket {

// Follows a listing from page to page, and ends one that would never end.
class Pager {
 public:
  Pager(Store& store, Query query) : store_(store), query_(std::move(query)) {}

  [[nodiscard]] bool is_done() const { return is_done_; }

  // Empty only if it is the last.
  Result<Page> next();

 private:
  Store& store_;
  Query query_;
  bool is_done_ = false;
  std::unordered_set<std::size_t> token_hashes_;
};

// Whether any key under `prefix` sorts after `key`, as the delimited listings of the directories on the way tell it.
Result<bool> has_keys_after(Store& store, std::string_view prefix, const std::string& key);

}  // namespace ckptdb::bucket
