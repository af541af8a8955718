#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "util/checked.h"
#include "util/result.h"

struct sqlite3;
struct sqlite3_stmt;

// A thin wrapper of SQLite. Every failure throws Fatal, naming the file. A connection is for one thread at a time.
namespace ckptdb::db {

// The file's content is corrupt. The message says how to rebuild it.
class Damaged : public Fatal {
 public:
  explicit Damaged(const std::string& file);
};

// SQLite could read the file, and rejects the statement.
class Refused : public Fatal {
 public:
  using Fatal::Fatal;
};

// Any other failure, such as a full disk.
class FileFailure : public Fatal {
 public:
  FileFailure(const std::string& file, const std::string& message) : Fatal(file + ": " + message), file_(file) {}

  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  std::string file_;
};

// A column of any type. A blob arrives as hex digits.
using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

// Binds a location, with the bytes that are not UTF-8 escaped.
struct Path {
  std::string_view bytes;
};

struct Blob {
  std::string_view bytes;
};

// Binds text without a copy. It must last until the statement has run.
struct Borrowed {
  std::optional<std::string_view> text;
};

class Connection;

class Statement {
 public:
  // Resets the statement and binds these parameters. Follow it with `while (statement.step())`.
  template <typename... Parameters>
  Statement& with(const Parameters&... parameters) {
    reset();
    bind_from(1, parameters...);
    return *this;
  }

  template <typename... Parameters>
  void bind_from([[maybe_unused]] int index, const Parameters&... parameters) {
    (bind(index++, parameters), ...);
  }

  template <typename... Parameters>
  void run(const Parameters&... parameters) {
    with(parameters...).finish();
  }

  // The first column of the first row, if there is one.
  template <typename... Parameters>
  Amount integer_for(const Parameters&... parameters) {
    const Amount first = with(parameters...).step() ? amount(0) : std::nullopt;
    reset();
    return first;
  }

  bool step();
  void finish();
  void reset();

  // A parameter that the statement does not have is ignored.
  void bind(int index, std::nullopt_t none);
  void bind(int index, std::int64_t integer);
  void bind(int index, double real);
  void bind(int index, std::string_view text);
  void bind(int index, Borrowed borrowed);
  void bind(int index, Path path);
  void bind(int index, Blob blob);
  void bind(int index, std::integral auto integer) { bind(index, static_cast<std::int64_t>(integer)); }
  template <typename T>
  void bind(int index, const std::optional<T>& optional) {
    optional ? bind(index, *optional) : bind(index, std::nullopt);
  }
  void bind_value(int index, const Value& value);
  void bind_row(const Statement& row);  // Binds each column of `row`, unconverted.

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] Amount amount(int column) const;
  [[nodiscard]] std::optional<double> real(int column) const;
  [[nodiscard]] std::string_view text(int column) const;  // Valid until the next step. Empty for NULL.
  [[nodiscard]] std::optional<std::string> optional_text(int column) const;
  [[nodiscard]] std::string path(int column) const;  // Undoes the escaping of Path.
  [[nodiscard]] Value value(int column) const;

  [[nodiscard]] int column_count() const;
  [[nodiscard]] std::string column_name(int column) const;
  [[nodiscard]] int parameter_count() const { return parameter_count_; }
  [[nodiscard]] std::string parameter_name(int index) const;  // Includes the leading `:`.
  [[nodiscard]] bool is_read_only() const;

 private:
  friend class Connection;
  Statement(sqlite3_stmt* handle, const Connection& connection);

  struct Finalize {
    void operator()(sqlite3_stmt* handle) const;
  };
  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
  const Connection* connection_;
  int parameter_count_;
};

// Stops SQLite from taking a lock for each allocation. This affects the whole process, so only main() may call it,
// before any database is opened.
void stop_counting_memory();

enum class Access : std::uint8_t { read_only, read_write };

class Connection {
 public:
  // The file must exist. An empty name opens a private, temporary database.
  Connection(std::string file, Access access);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Statement prepare(std::string_view sql);

  // Prepares the first statement of `sql`, and leaves the rest in `sql`. Returns none if only comments are left.
  std::optional<Statement> prepare_next(std::string_view& sql);

  // Prepares the statement on first use, and keeps it.
  Statement& cached(std::string_view sql);

  // Runs every statement of a script. Each statement binds only the parameters that it uses.
  template <typename... Parameters>
  void execute(std::string_view script, const Parameters&... parameters) {
    while (std::optional<Statement> statement = prepare_next(script)) statement->run(parameters...);
  }

  // Like execute(), but keeps the prepared statements, for a script that runs many times.
  template <typename... Parameters>
  void execute_cached(std::string_view script, const Parameters&... parameters) {
    if (const auto found = scripts_.find(script); found != scripts_.end()) {
      for (Statement& statement : found->second) statement.run(parameters...);
      return;
    }
    std::vector<Statement> statements;
    for (std::string_view rest = script; std::optional<Statement> statement = prepare_next(rest);) {
      statements.emplace_back(std::move(*statement)).run(parameters...);
    }
    scripts_.emplace(script, std::move(statements));
  }

  void copy_to(Connection& other);

  // The bytes that the database would have as a file. After load_image(), the database lies in memory.
  std::string image();
  void load_image(std::string_view bytes);

  // From now on, notes each table that a statement is prepared to change, by itself or through a trigger.
  void watch_tables();

  // Always true unless the tables are being watched.
  [[nodiscard]] bool may_have_changed(std::string_view table) const { return !written_ || written_->contains(table); }

  // Writes the pages that the open transaction has changed to the file, without committing.
  void write_changed_pages();

  [[nodiscard]] std::int64_t last_id() const;
  [[nodiscard]] std::int64_t total_changes() const;
  [[nodiscard]] const std::string& file() const { return file_; }

  [[noreturn]] void throw_last_error() const;

 private:
  [[noreturn]] void throw_error(int code, std::string message) const;

  std::string file_;
  sqlite3* handle_ = nullptr;
  std::optional<std::set<std::string, std::less<>>> written_;
  std::map<std::string, Statement, std::less<>> cached_;
  std::map<std::string, std::vector<Statement>, std::less<>> scripts_;
};

// An SQL condition that `column` is at or under the location in ?1. It can use an index on the column.
std::string within(std::string_view column);

}  // namespace ckptdb::db
