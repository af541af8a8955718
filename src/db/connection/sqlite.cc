#include "db/connection/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>

#include "util/descriptor.h"
#include "util/result.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

// SQLite's sum() fails on overflow, so one huge sparse file would fail the whole update. This sum gives NULL instead.
struct CheckedSum {
  std::int64_t sum;
  bool is_unknown;

  static CheckedSum* of(sqlite3_context* context) {
    return static_cast<CheckedSum*>(sqlite3_aggregate_context(context, sizeof(CheckedSum)));
  }
  static void add(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
    CheckedSum* state = of(context);
    if (state == nullptr) return sqlite3_result_error_nomem(context);
    const Amount sum = plus(state->sum, sqlite3_value_int64(values[0]));
    *state = {sum.value_or(0), state->is_unknown || !sum || sqlite3_value_type(values[0]) == SQLITE_NULL};
  }
  static void finish(sqlite3_context* context) {
    const CheckedSum* state = of(context);
    state == nullptr || state->is_unknown ? sqlite3_result_null(context) : sqlite3_result_int64(context, state->sum);
  }
};

const char* never_null(std::string_view text) { return text.empty() ? "" : text.data(); }

}  // namespace

Damaged::Damaged(const std::string& file)
    : Fatal(file +
            ": the index is damaged, or one of its private tables was edited, so it was left alone. Restore it from a "
            "backup, or run `ckptdb index` with --rebuild, which keeps what it can of the history and of your own "
            "tables") {}

void Statement::Finalize::operator()(sqlite3_stmt* handle) const { sqlite3_finalize(handle); }

Statement::Statement(sqlite3_stmt* handle, const Connection& connection)
    : handle_(handle), connection_(&connection), parameter_count_(sqlite3_bind_parameter_count(handle)) {}

bool Statement::step() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) connection_->throw_last_error();
  return result == SQLITE_ROW;
}

void Statement::finish() {
  while (step()) {
  }
  reset();
}

void Statement::reset() { sqlite3_reset(handle_.get()); }

void Statement::bind(int index, std::nullopt_t /*none*/) { sqlite3_bind_null(handle_.get(), index); }
void Statement::bind(int index, std::int64_t integer) { sqlite3_bind_int64(handle_.get(), index, integer); }
void Statement::bind(int index, double real) { sqlite3_bind_double(handle_.get(), index, real); }
void Statement::bind(int index, Path path) { bind(index, escape_bytes(path.bytes)); }

void Statement::bind(int index, std::string_view text) {
  const int result =
      sqlite3_bind_text64(handle_.get(), index, never_null(text), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  if (result != SQLITE_OK && result != SQLITE_RANGE) connection_->throw_last_error();
}

void Statement::bind(int index, Borrowed borrowed) {
  if (!borrowed.text) return bind(index, std::nullopt);
  sqlite3_bind_text64(handle_.get(), index, never_null(*borrowed.text), borrowed.text->size(), SQLITE_STATIC,
                      SQLITE_UTF8);
}

void Statement::bind(int index, Blob blob) {
  if (sqlite3_bind_blob64(handle_.get(), index, never_null(blob.bytes), blob.bytes.size(), SQLITE_TRANSIENT) !=
      SQLITE_OK) {
    connection_->throw_last_error();
  }
}

void Statement::bind_value(int index, const Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return bind(index, *integer);
  if (const auto* real = std::get_if<double>(&value)) return bind(index, *real);
  if (const auto* text = std::get_if<std::string>(&value)) return bind(index, *text);
  bind(index, std::nullopt);
}

void Statement::bind_row(const Statement& row) {
  for (int column = 0; column < row.column_count(); ++column) {
    sqlite3_bind_value(handle_.get(), column + 1, sqlite3_column_value(row.handle_.get(), column));
  }
}

bool Statement::is_null(int column) const { return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL; }
std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(handle_.get(), column); }
Amount Statement::amount(int column) const { return is_null(column) ? std::nullopt : Amount(integer(column)); }
std::string Statement::path(int column) const { return unescape_bytes(text(column)); }

std::optional<double> Statement::real(int column) const {
  return is_null(column) ? std::nullopt : std::optional(sqlite3_column_double(handle_.get(), column));
}

std::string_view Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

std::optional<std::string> Statement::optional_text(int column) const {
  return is_null(column) ? std::nullopt : std::optional(std::string(text(column)));
}

Value Statement::value(int column) const {
  switch (sqlite3_column_type(handle_.get(), column)) {
    case SQLITE_INTEGER:
      return integer(column);
    case SQLITE_FLOAT:
      return sqlite3_column_double(handle_.get(), column);
    case SQLITE_TEXT:
      return std::string(text(column));
    case SQLITE_BLOB: {
      std::string hex;
      for (const unsigned char byte : text(column)) hex += fmt::format("{:02x}", byte);
      return hex;
    }
    default:
      return {};
  }
}

int Statement::column_count() const { return sqlite3_column_count(handle_.get()); }
std::string Statement::column_name(int column) const { return sqlite3_column_name(handle_.get(), column); }
bool Statement::is_read_only() const { return sqlite3_stmt_readonly(handle_.get()) != 0; }

std::string Statement::parameter_name(int index) const {
  const char* name = sqlite3_bind_parameter_name(handle_.get(), index);
  return name != nullptr ? name : "?";
}

void stop_counting_memory() { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

Connection::Connection(std::string file, Access access) : file_(std::move(file)) {
  const int mode = access == Access::read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  if (sqlite3_open_v2(file_.c_str(), &handle_, mode | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK) {
    const std::string cause = errno_text(sqlite3_system_errno(handle_));
    sqlite3_close(handle_);
    throw Fatal(fmt::format("cannot open {}: {}", file_, cause));
  }
  sqlite3_busy_timeout(handle_, 10'000);                            // Users may write to tables of their own.
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);  // A mistyped "column" is an error, not a string.
  sqlite3_create_function(handle_, "checked_sum", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, nullptr, nullptr, CheckedSum::add,
                          CheckedSum::finish);
}

Connection::~Connection() {
  cached_.clear();
  scripts_.clear();
  sqlite3_close_v2(handle_);
}

std::optional<Statement> Connection::prepare_next(std::string_view& sql) {
  while (!sql.empty() && sql[0] != '\0') {
    sqlite3_stmt* handle = nullptr;
    const char* rest = nullptr;
    if (sqlite3_prepare_v2(handle_, sql.data(), static_cast<int>(sql.size()), &handle, &rest) != SQLITE_OK) {
      throw_last_error();
    }
    sql.remove_prefix(rest - sql.data());
    if (handle != nullptr) return Statement(handle, *this);
  }
  return std::nullopt;
}

Statement Connection::prepare(std::string_view sql) {
  std::optional<Statement> statement = prepare_next(sql);
  if (!statement) throw Fatal("there is no SQL to run");
  return std::move(*statement);
}

Statement& Connection::cached(std::string_view sql) {
  auto found = cached_.find(sql);
  if (found == cached_.end()) found = cached_.emplace(sql, prepare(sql)).first;
  return found->second;
}

void Connection::copy_to(Connection& other) {
  sqlite3_backup* backup = sqlite3_backup_init(other.handle_, "main", handle_, "main");
  if (backup != nullptr) sqlite3_backup_step(backup, -1);
  if (backup == nullptr || sqlite3_backup_finish(backup) != SQLITE_OK) other.throw_last_error();
}

std::string Connection::image() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, decltype(&sqlite3_free)> bytes(sqlite3_serialize(handle_, "main", &size, 0),
                                                                      sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

void Connection::load_image(std::string_view bytes) {
  auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(bytes.size()));
  if (copy == nullptr) throw std::bad_alloc();
  std::ranges::copy(bytes, copy);
  constexpr unsigned kFlags = SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE;
  if (sqlite3_deserialize(handle_, "main", copy, std::ssize(bytes), std::ssize(bytes), kFlags) != SQLITE_OK)
    throw_last_error();
  sqlite3_int64 most_bytes = INT64_MAX;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_SIZE_LIMIT, &most_bytes);
}

void Connection::watch_tables() {
  const auto note = [](void* self, int action, const char* table, const char*, const char*, const char*) noexcept {
    if (action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE)
      static_cast<Connection*>(self)->written_->emplace(table);
    return SQLITE_OK;
  };
  written_.emplace();
  sqlite3_set_authorizer(handle_, note, this);
}

void Connection::write_changed_pages() {
  const int code = sqlite3_db_cacheflush(handle_) & 0xff;  // Drops the extended result code.
  if (code != SQLITE_OK) throw_error(code, sqlite3_errstr(code));
}

std::int64_t Connection::last_id() const { return sqlite3_last_insert_rowid(handle_); }
std::int64_t Connection::total_changes() const { return sqlite3_total_changes64(handle_); }

void Connection::throw_last_error() const { throw_error(sqlite3_errcode(handle_), sqlite3_errmsg(handle_)); }

void Connection::throw_error(int code, std::string message) const {
  if (code == SQLITE_ERROR) throw Refused(message);  // The SQL is at fault, not the file.
  if (code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH) throw Refused(fmt::format("{}: {}", file_, message));
  if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) {
    // After a failed commit, only SQLite's file handle still has the errno.
    int cause = sqlite3_system_errno(handle_);
    if (cause == 0) sqlite3_file_control(handle_, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (cause != 0) message += ": " + errno_text(cause);
  }
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw Damaged(file_);
  throw FileFailure(file_, message);
}

std::string within(std::string_view column) {
  // '0' is the character after '/'.
  return fmt::format("({0} = ?1 OR ({0} >= rtrim(?1, '/') || '/' AND {0} < rtrim(?1, '/') || '0'))", column);
}

}  // namespace ckptdb::db
