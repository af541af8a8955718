#include "db/queries/locations.h"

#include <fmt/format.h>

namespace ckptdb::db {
namespace {

bool has_row(Connection& index, std::string_view sql, std::string_view location) {
  return index.cached(sql).integer_for(Path{location}).has_value();
}

}  // namespace

bool is_root(Connection& index, std::string_view location) {
  return has_row(index, "SELECT 1 FROM _root WHERE path = ?", location);
}

bool is_indexed_run(Connection& index, std::string_view location) {
  return has_row(index, "SELECT 1 FROM _run WHERE path = ?", location);
}

bool has_root_within(Connection& index, std::string_view location) {
  return has_row(index, "SELECT 1 FROM _root WHERE " + within("path"), location);
}

bool has_checkpoint_within(Connection& index, std::string_view location) {
  return has_row(index, "SELECT 1 FROM _checkpoint WHERE " + within("path"), location);
}

bool has_checkpoint_below(Connection& index, std::string_view location) {
  return has_row(index, "SELECT 1 FROM _checkpoint WHERE path != ?1 AND " + within("path"), location);
}

bool has_anything_within(Connection& index, std::string_view location) {
  const std::string sql = fmt::format(
      "SELECT 1 FROM _root WHERE {0} UNION ALL SELECT 1 FROM _checkpoint WHERE {0} UNION ALL "
      "SELECT 1 FROM _folder WHERE {0} UNION ALL SELECT 1 FROM _problem WHERE {1} LIMIT 1",
      within("path"), within("location"));
  return has_row(index, sql, location);
}

std::vector<std::string> runs_below(Connection& index, std::string_view location) {
  Statement select =
      index.prepare(fmt::format("SELECT path FROM _run WHERE path != ?1 AND {} ORDER BY path", within("path")));
  std::vector<std::string> runs;
  for (select.with(Path{location}); select.step();) runs.push_back(select.path(0));
  return runs;
}

}  // namespace ckptdb::db
