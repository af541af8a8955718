#include "db/queries/role_sizes.h"

namespace ckptdb::db {

std::map<std::string, std::int64_t> stored_bytes_by_role(Connection& index, std::int64_t item_id) {
  std::map<std::string, std::int64_t> bytes;
  Statement& select = index.cached("SELECT role, stored_bytes FROM _role_size WHERE item_id = ? AND tensor_count > 0");
  for (select.with(item_id); select.step();) bytes.emplace(select.text(0), select.integer(1));
  return bytes;
}

}  // namespace ckptdb::db
