#include "db/update/update.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <random>
#include <utility>

#include "db/connection/file_ops.h"
#include "db/connection/redaction.h"
#include "db/connection/users_objects.h"
#include "db/update/findings.h"
#include "db/update/history.h"
#include "db/update/integrity.h"
#include "db/update/salvage.h"
#include "db/values/former_items.h"
#include "db/values/value_totals.h"
#include "db/writers/readings.h"
#include "util/clock.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

// Resolves a symlink, so that publishing replaces its target and not the link. Refuses a file that is not an index
// before anything is made beside it.
std::string checked_index_file(const std::string& typed, const Migrations& known) {
  if (is_url(typed)) throw Fatal(fmt::format("--db {}: the index must be a local file", typed));
  std::string file = resolve_location(typed);
  version_of(file, known);
  return file;
}

std::string new_lineage() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

// The tables that the migrations make, as opposed to those that users added.
std::vector<std::string> our_tables(const Migrations& known) {
  Connection blank("", Access::read_write);
  migrate(blank, known);
  std::vector<std::string> tables;
  Statement select = blank.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'");
  while (select.step()) tables.emplace_back(select.text(0));
  return tables;
}

}  // namespace

Update::Update(const std::string& index_file, std::string request, const UpdateOptions& options,
               const Migrations& known)
    : known_(known),
      options_(options),
      request_(options.rebuild ? "" : std::move(request)),
      index_file_(checked_index_file(index_file, known)),
      work_file_(work_file_of(index_file_)),
      spare_file_(spare_file_of(index_file_)),
      lock_(index_file_, options.wait_seconds),
      started_at_(unix_seconds()) {
  remove_database(spare_file_);
  options_.rebuild &= version_of(index_file_, known_) > 0;
  resumed_ = has_progress_ = try_to_resume();
  try {
    if (options_.rebuild) {
      start_from_salvage();
    } else if (!resumed_) {
      start_afresh();
    }
    if (const std::int64_t version = version_of(index_file_, known_); version > 0 && version < std::ssize(known_)) {
      for (std::string& rename : describe_renames(*work_)) notes_.push_back(std::move(rename));
    }
    ignore_statistics(*work_);
    serial_ = parse_digits(state_of(*work_, "serial")).value_or(0) + 1;
  } catch (...) {
    work_.reset();
    remove_database(work_file_);
    throw;
  }
}

Update::~Update() {
  work_.reset();
  if (has_progress_ && !request_.empty()) return;
  for (const std::string& file : {work_file_, rollback_journal_of(work_file_), spare_file_}) ::unlink(file.c_str());
}

std::vector<std::string> Update::own_files() const { return files_during_crawl(index_file_); }

// Returns null if there is no index yet. It is opened for writing, so that SQLite can roll back a transaction that a
// user's crashed program left.
std::unique_ptr<Connection> Update::open_published() {
  if (version_of(index_file_, known_) == 0) return nullptr;
  auto published = std::make_unique<Connection>(index_file_, Access::read_write);
  // The first read opens the write-ahead log, if there is one. This pragma reads without parsing the schema.
  published->execute("PRAGMA schema_version");
  const bool has_wal = !stamp_of(index_file_ + "-wal").empty();
  try {
    // The old file's write-ahead log would be applied to the new one.
    if (has_wal) published->execute("PRAGMA journal_mode = DELETE");
  } catch (const Fatal&) {
    throw Fatal(index_file_ + " was switched to WAL mode and is in use. Close the program that has it open");
  }
  return published;
}

void Update::open_work_file() {
  work_ = std::make_unique<Connection>(work_file_, Access::read_write);
  // With secure_delete, a document that is dropped or redacted leaves no trace in free pages.
  work_->execute(fmt::format(
      "PRAGMA page_size = {}; PRAGMA cache_size = -8192; PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON;"
      "PRAGMA temp_store = MEMORY; PRAGMA analysis_limit = 1000",
      kPageBytes));
}

bool Update::try_to_resume() {
  if (request_.empty() || !is_own_regular_file(work_file_)) return false;
  const std::unique_ptr<Connection> published = open_published();
  const std::string lineage = published ? state_of(*published, "lineage") : "";
  try {
    open_work_file();
    const auto version = work_->prepare("PRAGMA user_version").integer_for();
    if (version == static_cast<std::int64_t>(known_.size()) && state_of(*work_, "lineage") == lineage &&
        state_of(*work_, "request") == request_) {
      // The work file has no checksum yet, and publishing would compute one over any damage that it has.
      work_.reset();
      if (!has_sound_structure(work_file_)) return false;
      open_work_file();
      work_->execute("BEGIN");
      return true;
    }
  } catch (const Fatal&) {
    work_.reset();  // The earlier update was killed while it was copying the index.
  }
  return false;
}

// Closing any descriptor of a file drops all of a process's locks on it, so `handle` stays open until the commit.
void Update::copy_published(const std::string& to) {
  const std::unique_ptr<Connection> published = open_published();
  if (!published) return create_file(to, known_ == migrations() ? blank_image() : "");
  create_file(to);
  const Descriptor handle(::open(index_file_.c_str(), O_RDONLY | O_CLOEXEC));
  published->execute("BEGIN; PRAGMA schema_version");
  flushes_.push_back(copy_content(handle.get(), to));
  published->execute("COMMIT");
}

void Update::start_afresh() {
  work_.reset();
  remove_database(work_file_);
  const std::string stamp = stamp_of(index_file_);
  copy_published(work_file_);
  try {
    open_work_file();
  } catch (const Damaged&) {
    throw Damaged(index_file_);
  }
  if (!stamp.empty() && !is_intact(*work_)) throw Damaged(index_file_);
  // No journal or sync is needed until progress is first saved, because a crash before that discards the file.
  work_->execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  if (version_of(index_file_, known_) == std::ssize(known_)) work_->watch_tables();
  migrate(*work_, known_);
  if (version_of(index_file_, known_) == 2) date_value_findings(*work_);
  set_state(*work_, "stamp", stamp);
}

void Update::start_from_salvage() {
  remove_database(work_file_);
  create_file(work_file_);
  open_work_file();
  work_->execute("PRAGMA journal_mode = OFF; BEGIN");
  migrate(*work_, known_);
  notes_ = salvage(index_file_, *work_, known_);
}

// Keeps the old file, since sqlite3's `.recover` may save more of it. Keeping it comes last, so that a failed rebuild
// leaves no trace.
void Update::replace_damaged_index() {
  const std::string kept = unused_damaged_file_of(index_file_);
  link_or_copy(index_file_, kept, spare_file_);
  try {
    remove_journals(index_file_);
    replace_file(work_file_, index_file_);
  } catch (const Fatal&) {
    remove_database(kept);
    throw;
  }
  notes_.push_back(fmt::format("the old index is kept as {}.", kept));
}

// SQLite never shrinks a file by itself. The file is rewritten only if that halves it, since new rows reuse free pages.
// An upgrade always rewrites it, because unused bytes may hold secrets that an earlier release stored.
void Update::shrink_work_file(bool is_upgrade) {
  try {
    Connection work(work_file_, Access::read_write);
    const Amount free_pages = work.prepare("PRAGMA freelist_count").integer_for();
    if (!is_upgrade && 2 * free_pages.value_or(0) < work.prepare("PRAGMA page_count").integer_for()) return;
    create_file(spare_file_);
    work.execute("VACUUM INTO ?1", spare_file_);
  } catch (const Fatal&) {
    return remove_database(spare_file_);  // The disk is full, or a user's table needs an extension that we lack.
  }
  replace_file(spare_file_, work_file_);
}

void Update::save_progress() {
  if (!has_progress_) {
    // A crash can leave a commit without a journal half written, so only a second commit marks the file as resumable.
    work_->execute("COMMIT; PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL; BEGIN");
    set_state(*work_, "request", request_);
  }
  work_->execute("COMMIT; BEGIN");
  has_progress_ = true;
}

void Update::flush_ahead() {
  work_->write_changed_pages();
  flushes_.push_back(start_flush(work_file_));
}

// Copies our tables into a fresh copy of the index, which has everything that users have added since the update began.
void Update::keep_users_changes() {
  copy_published(spare_file_);
  {
    Connection spare(spare_file_, Access::read_write);
    spare.execute("PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; ATTACH ?1 AS work; BEGIN", work_file_);
    migrate(spare, known_);
    const std::vector<std::string> tables = our_tables(known_);
    for (const std::string& table : tables) spare.execute("DELETE FROM main." + table);
    for (const std::string& table : tables)
      spare.execute(fmt::format("INSERT INTO main.{0} SELECT * FROM work.{0}", table));
    spare.execute("COMMIT; DETACH work; PRAGMA analysis_limit = 1000; BEGIN");
    analyze(spare);
    spare.execute("COMMIT");
  }
  replace_file(spare_file_, work_file_);
}

void Update::publish(Amount started_at) {
  if (options_.rebuild) restore_first_seen(index_file_, *work_);
  if (const Amount age = options_.keep_history_seconds) drop_history_before(*work_, started_at_ - *age);
  follow_files(*work_, serial_, started_at_);
  expire_former_items(*work_, started_at_);
  drop_old_bookmarks(*work_, started_at_);
  refresh_findings(*work_, started_at.value_or(started_at_));
  date_value_findings(*work_);
  std::string stamp = state_of(*work_, "stamp");
  set_state(*work_, "lineage", new_lineage());
  set_state(*work_, "serial", std::to_string(serial_));
  work_->execute(
      "DELETE FROM _state WHERE name IN ('request', 'stamp');"
      "INSERT OR REPLACE INTO _meta VALUES ('ckptdb_version', '" CKPTDB_VERSION "'); COMMIT");
  has_progress_ = false;
  const std::int64_t old_version = options_.rebuild ? 0 : version_of(index_file_, known_);
  const bool is_upgrade = old_version > 0 && old_version < std::min(kFirstFullyRedactedVersion, std::ssize(known_));
  if (options_.keep_history_seconds || is_upgrade) {
    work_.reset();
    shrink_work_file(is_upgrade);
  }

  for (int tries = 0; tries < 5; ++tries) {
    if (!work_) work_ = std::make_unique<Connection>(work_file_, Access::read_write);
    flushes_.push_back(start_flush(work_file_));
    store_checksum(*work_);
    work_.reset();
    for (std::future<Descriptor>& flush : std::exchange(flushes_, {})) flush.get();
    if (options_.rebuild) return replace_damaged_index();
    // This lock briefly blocks users who write, and never blocks a reader.
    std::unique_ptr<Connection> published = open_published();
    if (published && ::access(index_file_.c_str(), W_OK) == 0) published->execute("BEGIN IMMEDIATE");
    if (!published) remove_journals(index_file_);
    if (!published || stamp_of(index_file_) == stamp) return replace_file(work_file_, index_file_);
    stamp = stamp_of(index_file_);
    published.reset();
    keep_users_changes();
    if (is_upgrade) shrink_work_file(true);
  }
  throw Fatal(index_file_ + " cannot be replaced, because another program keeps writing to it");
}

}  // namespace ckptdb::db
