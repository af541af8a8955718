#include "decode/mlflow/foreign_database.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "util/byte_cursor.h"
#include "util/limits.h"

namespace ckptdb::mlflow {
namespace {

constexpr std::int64_t kWalHeader = 32;
constexpr std::int64_t kFrameHeader = 24;
constexpr int kStepsPerCheck = 10'000;

std::uint32_t word_at(std::string_view bytes, std::size_t offset, bool is_big_endian = true) {
  const auto word = static_cast<std::uint32_t>(ByteCursor(bytes.substr(offset)).little_endian(4));
  return is_big_endian ? __builtin_bswap32(word) : word;
}

// Each frame's checksum goes on from that of the frame before.
struct WalChecksum {
  bool is_big_endian;
  std::uint32_t first = 0;
  std::uint32_t second = 0;

  void add(std::string_view bytes) {
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
      first += word_at(bytes, at, is_big_endian) + second;
      second += word_at(bytes, at + 4, is_big_endian) + first;
    }
  }
  [[nodiscard]] bool is_at(std::string_view bytes, std::size_t offset) const {
    return word_at(bytes, offset) == first && word_at(bytes, offset + 4) == second;
  }
};

}  // namespace

// The database as its last commit left it: the file, with the pages of the write-ahead log laid over it.
struct ForeignDatabase::Pages {
  const logs::Input& file;
  logs::Window wal;
  std::int64_t size;
  std::int64_t checks_left;
  std::int64_t page_size = 0;
  std::map<std::int64_t, std::int64_t> in_wal{};  // From a page's offset in the file to that in the log.
  std::map<std::int64_t, Buffer> blocks{};
  std::optional<Error> fault{};

  // SQLite jumps between a table and its index, and each jump would otherwise be a request to a bucket.
  Result<std::string_view> bytes_at(std::int64_t offset) {
    constexpr std::size_t kMostBlocks = 64;
    const auto size_of_block = static_cast<std::int64_t>(file.is_remote ? limits::kMiB : 64 * limits::kKiB);
    if (offset >= file.size) return std::string_view();
    const std::int64_t start = offset - offset % size_of_block;
    if (!blocks.contains(start)) {
      if (blocks.size() == kMostBlocks) blocks.clear();
      blocks.emplace(start, CKPTDB_TRY(file.read(start, std::min(size_of_block, file.size - start))));
    }
    return blocks.at(start).view().substr(offset - start);
  }

  Result<> read_wal(std::int64_t wal_size) {
    if (wal_size < kWalHeader) return {};
    const std::string header(CKPTDB_TRY(wal.at(0, kWalHeader)).substr(0, kWalHeader));
    WalChecksum sum{(word_at(header, 0) & 1U) != 0};
    sum.add(std::string_view(header).substr(0, 24));
    page_size = word_at(header, 8);
    if (!sum.is_at(header, 24) || page_size < 512 || page_size > 65'536) return {};
    std::map<std::int64_t, std::int64_t> uncommitted;
    for (std::int64_t at = kWalHeader; at + kFrameHeader + page_size <= wal_size; at += kFrameHeader + page_size) {
      const std::string_view frame = CKPTDB_TRY(wal.at(at, kFrameHeader + page_size));
      sum.add(frame.substr(0, 8));
      sum.add(frame.substr(kFrameHeader, page_size));
      if (frame.substr(8, 8) != std::string_view(header).substr(16, 8) || !sum.is_at(frame, 16)) break;
      uncommitted[(std::int64_t{word_at(frame, 0)} - 1) * page_size] = at + kFrameHeader;
      if (word_at(frame, 4) == 0) continue;
      size = word_at(frame, 4) * page_size;
      for (const auto& [page, place] : std::exchange(uncommitted, {})) in_wal[page] = place;
    }
    return {};
  }

  int read(char* out, int length, std::int64_t offset) {
    const auto newer = in_wal.empty() ? in_wal.end() : in_wal.find(offset - offset % page_size);
    const Result<std::string_view> bytes =
        newer != in_wal.end() ? wal.at(newer->second + offset % page_size, length) : bytes_at(offset);
    if (!bytes) {
      fault = bytes.error();
      return SQLITE_IOERR_READ;
    }
    std::memset(out, 0, length);
    return std::cmp_equal(bytes->copy(out, length), length) ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
  }
};

namespace {

struct OpenPages {
  sqlite3_file base;
  ForeignDatabase::Pages* pages;
};

// SQLite calls xOpen on the thread that opens the database.
thread_local OpenPages pages_to_open{};

OpenPages& opened(sqlite3_file* file) { return *reinterpret_cast<OpenPages*>(file); }

constexpr sqlite3_io_methods kPageMethods = {
    .iVersion = 1,
    .xClose = [](sqlite3_file*) { return SQLITE_OK; },
    .xRead = [](sqlite3_file* file, void* out, int length,
                sqlite3_int64 offset) { return opened(file).pages->read(static_cast<char*>(out), length, offset); },
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize =
        [](sqlite3_file* file, sqlite3_int64* size) {
          *size = opened(file).pages->size;
          return SQLITE_OK;
        },
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock = [](sqlite3_file*, int* is_locked) { return *is_locked = 0; },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 512; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_IMMUTABLE; }};

const char* name_of_our_vfs() {
  static sqlite3_vfs vfs = [] {
    sqlite3_vfs ours = *sqlite3_vfs_find(nullptr);
    ours.zName = "ckptdb-pages";
    ours.szOsFile = sizeof(OpenPages);
    ours.xOpen = [](sqlite3_vfs*, const char*, sqlite3_file* file, int flags, int*) {
      file->pMethods = nullptr;
      if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
      opened(file) = pages_to_open;
      return SQLITE_OK;
    };
    ours.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_READONLY; };
    ours.xAccess = [](sqlite3_vfs*, const char*, int, int* exists) { return *exists = 0; };
    ours.xFullPathname = [](sqlite3_vfs*, const char* name, int room, char* out) {
      sqlite3_snprintf(room, out, "%s", name);
      return SQLITE_OK;
    };
    return ours;
  }();
  [[maybe_unused]] static const int registered = sqlite3_vfs_register(&vfs, 0);
  return vfs.zName;
}

}  // namespace

void ForeignDatabase::Close::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Result<ForeignDatabase> ForeignDatabase::open(const logs::Input& file, const logs::Input& wal) {
  ForeignDatabase database;
  // Reading every row twice takes less than one of SQLite's steps for each byte.
  const std::int64_t checks = 100 + 4 * (file.size + wal.size) / kStepsPerCheck;
  database.pages_ = std::make_shared<Pages>(Pages{file, logs::Window(wal), file.size, checks});
  CKPTDB_TRY(database.pages_->read_wal(wal.size));
  pages_to_open = {{&kPageMethods}, database.pages_.get()};
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2("foreign", &handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, name_of_our_vfs());
  database.handle_.reset(handle);
  if (status != SQLITE_OK) return fail(database.pages_->fault.value_or(Error{Cause::corrupt, sqlite3_errstr(status)}));
  for (const int off : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER})
    sqlite3_db_config(handle, off, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_drop_modules(handle, nullptr);
  sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, limits::kMiB);
  sqlite3_progress_handler(
      handle, kStepsPerCheck, [](void* pages) { return --static_cast<Pages*>(pages)->checks_left < 0 ? 1 : 0; },
      database.pages_.get());
  for (const char* pragma : {"PRAGMA cell_size_check = ON", "PRAGMA temp_store = MEMORY", "PRAGMA cache_size = -16384"})
    CKPTDB_TRY(database.select(pragma, {}, [](const Row&) {}));
  return database;
}

Result<> ForeignDatabase::select(const char* sql, std::string_view parameter,
                                 const std::function<void(const Row&)>& on_row) {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(handle_.get(), sql, -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  if (status == SQLITE_OK) {
    if (!parameter.empty())
      sqlite3_bind_text(prepared, 1, parameter.data(), static_cast<int>(parameter.size()), nullptr);
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) on_row({prepared});
  }
  if (status == SQLITE_DONE) return {};
  if (pages_->fault) return fail(*pages_->fault);
  if (status == SQLITE_INTERRUPT)
    return fail(Cause::limit, "The database takes too long to read. Are its indexes gone?");
  // SQLite's own message may quote the file.
  if (status == SQLITE_ERROR) return fail(Cause::unsupported, "The database lacks the tables that MLflow makes");
  return fail(Cause::corrupt, fmt::format("SQLite cannot read it: {}", sqlite3_errstr(status)));
}

std::string_view ForeignDatabase::Row::text(int column) const {
  const void* bytes = sqlite3_column_text(statement, column);
  if (bytes == nullptr) return {};
  return {static_cast<const char*>(bytes), static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
}

double ForeignDatabase::Row::number(int column) const { return sqlite3_column_double(statement, column); }

std::int64_t ForeignDatabase::Row::integer(int column) const { return sqlite3_column_int64(statement, column); }

}  // namespace ckptdb::mlflow
