#include "db/queries/files.h"

#include <fmt/format.h>

#include "util/text.h"

namespace ckptdb::db {
namespace {

bool has_row(Connection& index, std::string_view sql, std::string_view location) {
  return index.cached(sql).integer_for(Path{location}).has_value();
}

// See FileTotals in model/checkpoint.h for the lines. Format version 2 has only the id before the first space.
void visit_linked_files(Statement& select, const std::function<void(const LinkedFile&)>& visit) {
  while (select.step()) {
    for (const std::string_view line : split(select.text(0), '\n')) {
      const std::size_t first = line.find(' ');
      const std::size_t second = line.find(' ', first + 1);
      if (second == std::string_view::npos) continue;
      const std::int64_t disk_bytes = parse_digits(line.substr(first + 1, second - first - 1)).value_or(0);
      std::vector<std::string_view> file = split(line.substr(0, first), ':');
      file.resize(3);
      visit({file[0], disk_bytes, line.substr(second + 1), parse_digits(file[1]).value_or(0),
             parse_digits(file[2]).value_or(0)});
    }
  }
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

bool has_trash_within(Connection& index, std::string_view location) {
  return has_row(index, "SELECT 1 FROM trash WHERE " + within("location"), location);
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

std::optional<std::string> new_pointer_to(Connection& index, std::string_view location) {
  Statement& select = index.cached(fmt::format(R"(
    SELECT path FROM _link WHERE {} AND NOT EXISTS (SELECT 1 FROM _checkpoint WHERE path = ?1)
    UNION ALL SELECT source FROM _pointer WHERE target_id IS NULL AND last_target IS NULL AND {})",
                                               within("target"), within("value")));
  if (!select.with(Path{location}).step()) return std::nullopt;
  std::string source = select.path(0);
  select.reset();
  return source;
}

std::vector<std::string> runs_below(Connection& index, std::string_view location) {
  Statement select =
      index.prepare(fmt::format("SELECT path FROM _run WHERE path != ?1 AND {} ORDER BY path", within("path")));
  std::vector<std::string> runs;
  for (select.with(Path{location}); select.step();) runs.push_back(select.path(0));
  return runs;
}

void for_each_linked_file(Connection& index, const std::optional<std::string>& location,
                          const std::function<void(const LinkedFile&)>& visit) {
  Statement select = index.prepare(fmt::format(R"(
    SELECT linked_files FROM _checkpoint WHERE linked_files NOT NULL AND {0}
    UNION ALL SELECT linked_files FROM _folder WHERE linked_files NOT NULL AND {0})",
                                               location ? within("path") : "TRUE"));
  if (location) select.with(Path{*location});
  visit_linked_files(select, visit);
}

void for_each_linked_file_of(Connection& index, std::string_view location,
                             const std::function<void(const LinkedFile&)>& visit) {
  Statement& select = index.cached(
      "SELECT linked_files FROM _checkpoint WHERE path = ?1 UNION ALL SELECT linked_files FROM _folder WHERE path = "
      "?1");
  visit_linked_files(select.with(Path{location}), visit);
}

ListingFailures load_listing_failures(Connection& index) {
  Statement select = index.prepare("SELECT checkpoint_id, location FROM gaps");
  ListingFailures failures;
  while (select.step()) {
    if (select.is_null(0)) {
      failures.other_locations.push_back(select.path(1));
    } else {
      failures.checkpoint_ids.insert(select.integer(0));
    }
  }
  return failures;
}

std::map<std::string, std::int64_t> stored_bytes_by_role(Connection& index, std::int64_t item_id) {
  std::map<std::string, std::int64_t> bytes;
  Statement& select = index.cached(
      "SELECT role, stored_bytes FROM _role_size WHERE checkpoint_id = (SELECT checkpoint_id FROM _item WHERE id = ?1) "
      "AND item_id = ?1 AND tensor_count > 0");
  for (select.with(item_id); select.step();) bytes.emplace(select.text(0), select.integer(1));
  return bytes;
}

}  // namespace ckptdb::db
