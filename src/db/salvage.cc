#include "db/salvage.h"

#include <fmt/format.h>

#include <optional>
#include <set>

#include "db/users_objects.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

// With writable_schema, SQLite also opens a file that is cut short, or some of whose schema does not parse.
constexpr std::string_view kTolerateDamage = "PRAGMA writable_schema = ON";

std::string quoted_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

class Salvager {
 public:
  Salvager(const std::string& damaged_file, Connection& index) : old_(damaged_file, Access::read_only), index_(index) {}

  std::vector<std::string> run(const Migrations& known) && {
    attempt("the index", [&] {
      old_.execute(kTolerateDamage);
      copy_history();
      copy_users_objects(own_names(old_, version_of(old_.file(), known), known));
    });
    return std::move(losses_);
  }

 private:
  template <typename Function>
  void attempt(std::string_view what, Function function) {
    try {
      function();
    } catch (const Fatal&) {
      losses_.push_back(fmt::format("some or all of {} could not be saved.", what));
    }
  }

  void copy_history() {
    attempt("the roots", [&] { copy_rows("_root"); });
    attempt("`scans`", [&] { copy_rows("_scan"); });
    attempt("`run_history`", [&] { copy_rows("_run_history"); });
    attempt("`removed_checkpoints`", [&] { copy_rows("_removed"); });
    attempt("the shard's description", [&] { copy_rows("_shard"); });
    index_.execute("UPDATE _root SET checkpoint_count = 0, file_bytes = 0, other_bytes = 0");
  }

  void copy_users_objects(const std::set<std::string>& ours) {
    // A virtual table makes its own shadow tables, and triggers must not fire while rows are copied.
    Statement select = old_.prepare(R"(
      SELECT type, name, sql FROM sqlite_schema AS s WHERE name NOT GLOB 'sqlite_*' AND NOT EXISTS (
        SELECT 1 FROM sqlite_schema WHERE type = 'table' AND rootpage = 0 AND instr(s.name, name || '_') = 1
          AND s.sql GLOB 'CREATE TABLE ''*')
      ORDER BY type != 'table', type = 'trigger', rowid)");
    while (select.step()) {
      const std::string name(select.text(1));
      if (ours.contains(lowercase(name))) continue;
      attempt(fmt::format("your {} {}", select.text(0), name), [&] {
        index_.prepare(select.text(2)).run();
        if (select.text(0) == "table") copy_rows(name);
      });
    }
  }

  [[nodiscard]] bool has_rowid(const std::string& table) {
    return index_.prepare("SELECT NOT wr FROM pragma_table_list(?)").integer_for(table) == 1;
  }

  // Reading stops at a damaged page, so the rows behind it are then read from the other end.
  void copy_rows(const std::string& table) {
    std::vector<std::string> columns;
    std::vector<std::string> backwards;
    Statement names = old_.prepare("SELECT name, pk FROM pragma_table_info(?) ORDER BY pk");
    for (names.with(table); names.step();) {
      columns.push_back(quoted_name(names.text(0)));
      if (names.integer(1) > 0) backwards.push_back(columns.back() + " DESC");
    }
    if (has_rowid(table)) {
      columns.emplace_back("_rowid_");
      backwards = {"_rowid_ DESC"};
    }
    const std::string from = fmt::format("SELECT {} FROM {} NOT INDEXED", joined(columns, ", "), quoted_name(table));
    Statement insert =
        index_.prepare(fmt::format("INSERT OR IGNORE INTO {} ({}) VALUES ({})", quoted_name(table),
                                   joined(columns, ", "), joined(std::vector<std::string>(columns.size(), "?"), ", ")));
    const auto copy = [&](const std::string& sql) {
      for (Statement rows = old_.prepare(sql); rows.step(); insert.finish()) insert.bind_row(rows);
    };
    try {
      copy(from);
    } catch (const Damaged&) {
      copy(from + " ORDER BY " + joined(backwards, ", "));
      throw;
    }
  }

  Connection old_;
  Connection& index_;
  std::vector<std::string> losses_;
};

}  // namespace

std::vector<std::string> salvage(const std::string& damaged_file, Connection& index, const Migrations& known) {
  return Salvager(damaged_file, index).run(known);
}

void restore_first_seen(const std::string& damaged_file, Connection& index) {
  Connection old(damaged_file, Access::read_only);
  Statement update = index.prepare("UPDATE _checkpoint SET first_seen_at = ?2 WHERE path = ?1 AND first_seen_at > ?2");
  try {
    old.execute(kTolerateDamage);
    Statement rows = old.prepare("SELECT path, first_seen_at FROM _checkpoint WHERE first_seen_at > 0");
    while (rows.step()) update.run(rows.text(0), rows.integer(1));
  } catch (const Damaged&) {
    return;  // The rest count as first seen now.
  }
}

}  // namespace ckptdb::db
