#include "db/update/table_checksums.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <vector>

#include "db/connection/page_file.h"
#include "db/connection/schema.h"
#include "util/hash.h"
#include "util/parallel/executor.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

// Sums the hashes of a b-tree's records, straight from its pages, which is many times quicker than through SQL. The
// offsets are those of SQLite's file format. Any page may hold garbage.
class RecordSum {
 public:
  RecordSum(const PageFile& file, bool has_lasting_rowids)
      : file_(file), has_lasting_rowids_(has_lasting_rowids), pages_left_(file.page_count()) {}

  std::uint64_t of_tree(std::uint32_t root) && {
    std::string page(file_.page_bytes(), '\0');
    for (waiting_.push_back(root); !waiting_.empty();) {
      const std::uint32_t number = waiting_.back();
      waiting_.pop_back();
      if (!read(number, page) || !add_page(std::string_view(page).substr(0, file_.usable_bytes()))) return sum_ + 1;
    }
    return sum_;
  }

 private:
  enum Kind : std::uint8_t { kIndexInterior = 2, kTableInterior = 5, kIndexLeaf = 10, kTableLeaf = 13 };

  // The limit on pages ends a cycle in a damaged tree.
  bool read(std::uint32_t number, std::string& page) {
    if (number < 2 || number > file_.page_count() || pages_left_-- <= 0) return false;
    file_.read_page(number, page);
    return true;
  }

  static std::uint64_t take_varint(std::string_view& bytes) {
    std::uint64_t number = 0;
    for (int length = 1; !bytes.empty(); ++length) {
      const auto byte = static_cast<unsigned char>(bytes.front());
      bytes.remove_prefix(1);
      if (length == 9) return (number << 8U) | byte;
      number = (number << 7U) | (byte & 0x7fU);
      if (byte < 0x80) break;
    }
    return number;
  }

  static std::size_t short_at(std::string_view page, std::size_t offset) {
    return std::size_t{static_cast<unsigned char>(page[offset])} << 8U | static_cast<unsigned char>(page[offset + 1]);
  }

  bool add_page(std::string_view page) {
    const auto kind = static_cast<std::uint8_t>(page[0]);
    const bool is_interior = kind == kIndexInterior || kind == kTableInterior;
    if (!is_interior && kind != kIndexLeaf && kind != kTableLeaf) return false;
    const std::size_t first = is_interior ? 12 : 8;
    const std::size_t end = first + 2 * short_at(page, 3);
    if (end > page.size()) return false;
    if (is_interior) waiting_.push_back(number_at(page, 8));
    for (std::size_t pointer = first; pointer < end; pointer += 2) {
      const std::size_t start = short_at(page, pointer);
      if (start + 4 > page.size()) return false;
      if (is_interior) waiting_.push_back(number_at(page, start));
      if (kind != kTableInterior && !add_record(page.substr(start + (is_interior ? 4 : 0)), kind == kTableLeaf))
        return false;
    }
    return true;
  }

  bool add_record(std::string_view cell, bool has_rowid) {
    const std::uint64_t length = take_varint(cell);
    const std::uint64_t rowid = has_rowid ? take_varint(cell) : 0;
    const std::uint64_t usable = file_.usable_bytes();
    const std::uint64_t most = has_rowid ? usable - 35 : (usable - 12) * 64 / 255 - 23;
    std::string_view record = cell.substr(0, length);
    if (length > most) {
      const std::uint64_t least = (usable - 12) * 32 / 255 - 23;
      const std::uint64_t fitting = least + (length - least) % (usable - 4);
      const std::uint64_t local = fitting <= most ? fitting : least;
      if (local + 4 > cell.size()) return false;
      whole_ = cell.substr(0, local);
      if (!append_overflow(number_at(cell, local), length)) return false;
      record = whole_;
    }
    const Hash hash = hash_of(record);
    sum_ += hash.low + (has_lasting_rowids_ ? rowid * (hash.high | 1U) : 0);
    return true;
  }

  bool append_overflow(std::uint32_t next, std::uint64_t length) {
    for (std::string page(file_.page_bytes(), '\0'); whole_.size() < length; next = number_at(page, 0)) {
      if (!read(next, page)) return false;
      whole_.append(page, 4, std::min<std::uint64_t>(file_.usable_bytes() - 4, length - whole_.size()));
    }
    return true;
  }

  const PageFile& file_;
  bool has_lasting_rowids_;
  std::int64_t pages_left_;
  std::vector<std::uint32_t> waiting_;
  std::string whole_;
  std::uint64_t sum_ = 0;
};

// A table, an index or a trigger.
struct OwnObject {
  std::string table;
  std::uint32_t root_page;  // 0 for a trigger.
  bool has_lasting_rowids;  // VACUUM may renumber rows that have no INTEGER PRIMARY KEY.
  std::uint64_t sum;
};

// The underscore is not enough, since a user's table may start with one too.
bool is_made_by_migration(std::string_view type, std::string_view name) {
  const std::string_view kind = type == "table" ? "TABLE" : type == "index" ? "INDEX" : "TRIGGER";
  const std::string words = fmt::format("{} {} ", kind, name);
  return name.starts_with('_') &&
         std::ranges::any_of(migrations(), [&](std::string_view script) { return contains(script, words); });
}

std::vector<OwnObject> own_objects(Connection& index) {
  std::vector<OwnObject> objects;
  Statement select = index.prepare(R"(
    SELECT type, name, tbl_name, rootpage, sql FROM sqlite_schema
    WHERE type != 'view' AND tbl_name NOT IN ('_checksum', '_table_checksum'))");
  while (select.step()) {
    const std::string_view sql = select.text(4);
    const bool is_implied = select.is_null(4);  // SQLite made this index for a UNIQUE column.
    if (!(is_implied ? is_made_by_migration("table", select.text(2))
                     : is_made_by_migration(select.text(0), select.text(1))))
      continue;
    objects.push_back({std::string(select.text(2)), static_cast<std::uint32_t>(select.integer(3)),
                       contains(sql, "INTEGER PRIMARY KEY"), hash_of(sql).low});
  }
  return objects;
}

std::map<std::string, std::uint64_t, std::less<>> sums_of_tables(Connection& index,
                                                                 const std::set<std::string>& left_out = {}) {
  std::vector<OwnObject> objects = own_objects(index);
  std::erase_if(objects, [&](const OwnObject& one) { return left_out.contains(one.table); });
  const PageFile file(index.file());
  std::atomic<std::size_t> next = 0;
  const auto sum_some = [&] {
    for (std::size_t number = next++; number < objects.size(); number = next++) {
      OwnObject& one = objects[number];
      if (one.root_page != 0) one.sum += RecordSum(file, one.has_lasting_rowids).of_tree(one.root_page);
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < file.suitable_threads()) others.push_back(std::async(std::launch::async, sum_some));
  sum_some();
  for (std::future<void>& other : others) other.get();
  std::map<std::string, std::uint64_t, std::less<>> sums;
  for (const OwnObject& one : objects) sums[one.table] += one.sum;
  return sums;
}

bool has_table_checksums(Connection& index) {
  return index.prepare("SELECT 1 FROM sqlite_schema WHERE name = '_table_checksum' AND sql GLOB '*name*digest*'")
      .integer_for()
      .has_value();
}

}  // namespace

void store_table_checksums(Connection& index) {
  if (!has_table_checksums(index)) return;
  // A table that has no checksum gets one, even if it has not changed.
  std::set<std::string> kept;
  std::vector<std::string> outdated;
  for (Statement stored = index.prepare("SELECT name FROM _table_checksum"); stored.step();) {
    const std::string table(stored.text(0));
    index.may_have_changed(table) ? outdated.push_back(table) : void(kept.insert(table));
  }
  const auto sums = sums_of_tables(index, kept);
  index.execute("BEGIN");
  for (const std::string& table : outdated) index.cached("DELETE FROM _table_checksum WHERE name = ?").run(table);
  Statement insert = index.prepare("INSERT INTO _table_checksum VALUES (?, ?)");
  for (const auto& [table, sum] : sums) insert.run(table, sum);
  index.execute("COMMIT");
}

TableVerdicts check_tables(Connection& index) {
  TableVerdicts verdicts;
  if (!has_table_checksums(index)) return verdicts;
  auto sums = sums_of_tables(index);
  for (Statement stored = index.prepare("SELECT name, digest FROM _table_checksum"); stored.step();) {
    const std::string table(stored.text(0));
    (static_cast<std::int64_t>(sums[table]) == stored.integer(1) ? verdicts.sound : verdicts.changed).insert(table);
  }
  return verdicts;
}

}  // namespace ckptdb::db
