#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "db/connection/sqlite.h"
#include "util/embedded.h"
#include "util/result.h"

namespace ckptdb {
// The files of schema/, sorted by name.
std::span<const EmbeddedFile> schema_files();
}  // namespace ckptdb

namespace ckptdb::db {

// A database at version N has run the first N migrations.
using Migrations = std::vector<std::string_view>;
const Migrations& migrations();

inline std::int64_t schema_version() { return static_cast<std::int64_t>(migrations().size()); }

// Decodes the big-endian number that SQLite's file format has at `offset`.
std::uint32_t number_at(std::string_view bytes, std::size_t offset);

class NotAnIndex : public Fatal {
 public:
  using Fatal::Fatal;
};

// The schema version of an index, or 0 if the file is absent or empty. Throws Fatal if it is some other file or from a
// later release. Only the header is read, so that SQLite never touches a file that is not ours.
std::int64_t version_of(const std::string& file, const Migrations& known = migrations());

// Brings an index, or an empty database, up to date. Call it inside a transaction.
void migrate(Connection& index, const Migrations& known = migrations());

void create_views(Connection& index);

constexpr int kPageBytes = 16384;

// The file that migrate() makes of an empty database, without its runs of zeros. The last piece is empty, and marks the
// end. The build generates this function: see cmake/make_blank_index.cc.
struct BlankPiece {
  std::size_t offset;
  std::string_view bytes;
};
std::span<const BlankPiece> blank_index();
std::string blank_image();

// An empty index in memory.
std::unique_ptr<Connection> open_blank();

// Refreshes the query planner's statistics. Users' tables are left alone: they may need an extension that we lack.
void analyze(Connection& index);

// Makes this connection plan as if there were no statistics, and leaves them in the file. An update may grow a table
// from one row to thousands, and plans made for one row then take quadratic time.
void ignore_statistics(Connection& index);

// Never writes to the file: an index from an earlier release is migrated in a temporary copy.
std::unique_ptr<Connection> open_for_reading(const std::string& file, const Migrations& known = migrations());

// Named values that one update leaves for the next. A missing one is empty.
std::string state_of(Connection& index, std::string_view name);
void set_state(Connection& index, std::string_view name, std::string_view value);

}  // namespace ckptdb::db
