#include "db/connection/schema.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <utility>

#include "db/connection/redaction.h"
#include "db/connection/users_objects.h"
#include "db/experiments/experiments.h"
#include "db/update/findings.h"
#include "db/update/pointers.h"
#include "util/descriptor.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

constexpr std::uint32_t kApplicationId = 0x636b7074;  // "ckpt"

// Files whose names start with the same number make up one migration.
std::vector<std::string> migration_scripts() {
  std::vector<std::string> scripts;
  std::string_view last_number;
  for (const EmbeddedFile& file : schema_files()) {
    if (!file.name.starts_with("migrations/")) continue;
    const std::string_view number = file.name.substr(0, file.name.find('_'));
    if (std::exchange(last_number, number) != number) scripts.emplace_back();
    scripts.back() += file.content;
  }
  return scripts;
}

}  // namespace

std::uint32_t number_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t number = 0;
  for (const unsigned char byte : bytes.substr(offset, 4)) number = (number << 8U) | byte;
  return number;
}

const Migrations& migrations() {
  static const std::vector<std::string> scripts = migration_scripts();
  static const Migrations in_order(scripts.begin(), scripts.end());
  return in_order;
}

std::int64_t version_of(const std::string& file, const Migrations& known) {
  const Descriptor handle(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!handle && errno == ENOENT) return 0;
  struct stat status{};
  if (!handle || ::fstat(handle.get(), &status) != 0)
    throw Fatal(fmt::format("cannot open {}: {}", file, errno_text()));
  if (S_ISREG(status.st_mode) && status.st_size == 0) return 0;

  std::array<char, 100> bytes{};
  if (S_ISREG(status.st_mode) && ::pread(handle.get(), bytes.data(), bytes.size(), 0) < 0) {
    throw Fatal(fmt::format("cannot read {}: {}", file, errno_text()));
  }
  const std::string_view header(bytes.data(), bytes.size());
  const std::uint32_t version = number_at(header, 60);
  if (!header.starts_with("SQLite format 3") || number_at(header, 68) != kApplicationId || version == 0) {
    throw NotAnIndex(fmt::format("{} is not a ckptdb index, so it was left alone. Name another file with --db", file));
  }
  if (version > known.size()) {
    throw Fatal(fmt::format("{} has schema version {}, newer than the {} that this ckptdb knows. Upgrade ckptdb", file,
                            version, known.size()));
  }
  return version;
}

void create_views(Connection& index) {
  constexpr std::string_view kCreate = "CREATE VIEW ";
  std::vector<std::string_view> names;
  for (const EmbeddedFile& file : schema_files()) {
    if (!file.name.starts_with("views/")) continue;
    index.execute(file.content);
    for (const std::string_view line : split(file.content, '\n')) {
      if (line.starts_with(kCreate)) names.push_back(split(line.substr(kCreate.size()), ' ').front());
    }
  }
  // The next migration needs this to tell our views from users'.
  set_state(index, "views", joined(names, " "));
}

void migrate(Connection& index, const Migrations& known) {
  const auto version = static_cast<std::size_t>(index.prepare("PRAGMA user_version").integer_for().value_or(0));
  if (version >= known.size()) return;
  if (version > 0) rename_what_is_in_the_way(index, version, known);
  for (std::size_t next = version; next < known.size(); ++next) index.execute(known[next]);
  create_views(index);
  upgrade_experiments(index);
  if (version > 0 && version < kFirstFullyRedactedVersion) {
    redact_again(index);
    add_mentions_of_stored_documents(index);
  }
  // The findings of an older index are dated by its last scan.
  if (version > 0)
    refresh_findings(index, index.prepare("SELECT started_at FROM _scan ORDER BY id DESC").integer_for().value_or(0));
  index.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, known.size()));
  index.execute("INSERT OR REPLACE INTO _meta VALUES ('schema_version', ?1)", std::to_string(known.size()));
}

std::string blank_image() {
  std::string image;
  for (const auto& [offset, bytes] : blank_index()) {
    image.reserve(blank_index().back().offset);
    image.resize(offset);
    image += bytes;
  }
  return image;
}

std::unique_ptr<Connection> open_blank() {
  auto index = std::make_unique<Connection>("", Access::read_write);
  index->load_image(blank_image());
  return index;
}

void analyze(Connection& index) {
  std::string script;
  Statement tables = index.prepare(
      R"(SELECT printf('ANALYZE main."%w";', name) FROM main.sqlite_schema WHERE type = 'table' AND name GLOB '_*')");
  while (tables.step()) script += tables.text(0);
  index.execute(script);
}

void ignore_statistics(Connection& index) {
  if (!index.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat1'").integer_for()) return;
  // Analysing sqlite_schema only loads the statistics again.
  index.execute(R"(
    CREATE TEMP TABLE statistics AS SELECT * FROM main.sqlite_stat1;
    DELETE FROM main.sqlite_stat1;
    ANALYZE main.sqlite_schema;
    INSERT INTO main.sqlite_stat1 SELECT * FROM statistics;
    DROP TABLE statistics)");
}

std::unique_ptr<Connection> open_for_reading(const std::string& file, const Migrations& known) {
  const std::int64_t version = version_of(file, known);
  if (version == 0) {
    throw Fatal(
        fmt::format("there is no index at {}. Make one with `ckptdb index DIR`, or name yours with --db", file));
  }
  // The path is made absolute, because SQLite gives names like `:memory:` and `file:x` a special meaning.
  auto index = std::make_unique<Connection>(std::filesystem::absolute(file), Access::read_only);
  if (version == static_cast<std::int64_t>(known.size())) return index;
  auto copy = std::make_unique<Connection>("", Access::read_write);
  index->copy_to(*copy);
  copy->execute("PRAGMA secure_delete = ON");
  migrate(*copy, known);
  return copy;
}

std::string state_of(Connection& index, std::string_view name) {
  Statement select = index.prepare("SELECT value FROM _state WHERE name = ?1");
  return select.with(name).step() ? std::string(select.text(0)) : "";
}

void set_state(Connection& index, std::string_view name, std::string_view value) {
  index.execute("INSERT OR REPLACE INTO _state VALUES (?1, ?2)", name, value);
}

}  // namespace ckptdb::db
