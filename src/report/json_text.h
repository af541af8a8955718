#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/sqlite.h"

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

}  // namespace ckptdb::report
