#include "support/views.h"

#include <algorithm>

#include "db/connection/schema.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

Lines rows_in(db::Connection& index, const std::string& sql) {
  Lines rows;
  db::Statement select = index.prepare(sql);
  while (select.step()) {
    Lines columns;
    for (int i = 0; i < select.column_count(); ++i) columns.push_back(select.optional_text(i).value_or("NULL"));
    rows.push_back(joined(columns, "|"));
  }
  return rows;
}

}  // namespace

Lines rows_of(const std::string& index_file, const std::string& sql) {
  return rows_in(*db::open_for_reading(index_file), sql);
}

// The times of scans, the disk's free space and an experiment's state depend on the moment of the scan.
Lines present_state(const std::string& index_file) {
  const auto index = db::open_for_reading(index_file);
  Lines state;
  for (const std::string view : {"roots", "runs", "checkpoints", "items", "leaves", "tree_tensors", "role_sizes",
                                 "metrics", "documents", "labels", "aliases", "symlinks", "folders", "problems",
                                 "experiments", "settings", "logs", "curves", "curve_points"}) {
    const Lines columns = rows_in(*index, "SELECT name FROM pragma_table_info('" + view + R"(')
        WHERE name NOT GLOB '*_id' AND name NOT IN ('scanned_at', 'succeeded_at', 'first_seen_at')
          AND name NOT IN ('capacity_bytes', 'free_bytes', 'days_until_full', 'state'))");
    for (const std::string& row : rows_in(*index, "SELECT " + joined(columns, ", ") + " FROM " + view)) {
      state.push_back(std::string(view).append(": ").append(row));
    }
  }
  // A warning about a deletion is history, and not a part of the present.
  for (const std::string& row : rows_in(*index, R"(SELECT severity, code, location, checkpoint, run, last_good, message
      FROM findings WHERE code NOT IN ('run_deleted', 'model_deleted'))")) {
    state.push_back("findings: " + row);
  }
  std::sort(state.begin(), state.end());
  return state;
}

}  // namespace ckptdb::test
