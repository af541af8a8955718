#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "decode/logs/log.h"

struct sqlite3;
struct sqlite3_stmt;

namespace ckptdb::mlflow {

// A stranger's SQLite file, which may be live or lie in a bucket. SQLite gets its pages from us, so it opens, locks and
// creates no file, and it runs no view or trigger that the file defines.
class ForeignDatabase {
 public:
  // Both inputs must outlive the database.
  static Result<ForeignDatabase> open(const logs::Input& file, const logs::Input& wal);

  struct Row {
    sqlite3_stmt* statement;

    [[nodiscard]] std::string_view text(int column) const;
    [[nodiscard]] double number(int column) const;
    [[nodiscard]] std::int64_t integer(int column) const;
  };

  // Runs a query with at most one parameter. The work of all queries together is limited by the size of the file.
  Result<> select(const char* sql, std::string_view parameter, const std::function<void(const Row&)>& on_row);

  struct Pages;

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::shared_ptr<Pages> pages_;
  std::unique_ptr<sqlite3, Close> handle_;
};

}  // namespace ckptdb::mlflow
