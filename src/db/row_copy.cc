#include "db/row_copy.h"

#include <fmt/format.h>

#include "util/text.h"

namespace ckptdb::db {
namespace {

std::vector<std::string> columns_of(Connection& index, std::string_view table,
                                    std::initializer_list<std::string_view> except) {
  std::vector<std::string> columns;
  Statement& select = index.cached("SELECT name FROM pragma_table_info(?, 'main')");
  for (select.with(table); select.step();) {
    if (!is_one_of(select.text(0), except)) columns.emplace_back(select.text(0));
  }
  return columns;
}

}  // namespace

std::string into_select(Connection& index, std::string_view table, const std::map<std::string, std::string>& changed) {
  const std::vector<std::string> columns = columns_of(index, table, {});
  std::vector<std::string> values;
  for (const std::string& column : columns) {
    const auto found = changed.find(column);
    values.push_back(found != changed.end() ? found->second : "s." + column);
  }
  return fmt::format("INTO main.{} ({}) SELECT {}", table, joined(columns, ", "), joined(values, ", "));
}

std::string take_new_values(Connection& index, std::string_view table, std::initializer_list<std::string_view> except) {
  std::vector<std::string> assignments = columns_of(index, table, except);
  for (std::string& column : assignments) column = fmt::format("{0} = excluded.{0}", column);
  return joined(assignments, ", ");
}

}  // namespace ckptdb::db
