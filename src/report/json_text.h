#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "db/connection/sqlite.h"

// Writes and packs the JSON that the report embeds.
namespace ckptdb::report {

std::string json_of(const db::Value& value);
inline std::string json_of(Amount amount) { return amount ? std::to_string(*amount) : "null"; }

// The statement's remaining rows, as `{"columns":[...],"rows":[[...],...]}`. The page turns them into objects.
std::string json_table(db::Statement& statement);

// The items are JSON already.
std::string json_list(const std::vector<std::string>& items);

class JsonObject {
 public:
  // `json` is JSON already.
  JsonObject& add(std::string_view name, std::string_view json);

  [[nodiscard]] std::string text() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

// Compresses with gzip and encodes as base64, so that nothing in `json` can affect the markup around it.
std::string packed(std::string_view json);

// The first entries of a list, as many as fit. They are packed in groups, so the page unpacks only what is opened.
class PackedList {
 public:
  // Adds entries until there are `count`, or until they would take more than `most_bytes`, and returns the bytes that
  // they took. `entry(i)` returns the JSON of entry i.
  std::size_t grow(std::size_t most_bytes, std::int64_t count, const std::function<std::string(std::int64_t)>& entry);

  [[nodiscard]] std::int64_t count() const { return count_; }

  // `[{"count":N,"data":"..."},...]`, where `data` is a packed array of N entries.
  [[nodiscard]] std::string json() const { return json_list(groups_); }

 private:
  std::vector<std::string> groups_;
  std::int64_t count_ = 0;
  std::vector<std::string> waiting_;  // The next entries, which have been made but have not fitted.
};

}  // namespace ckptdb::report
