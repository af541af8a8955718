#include "scan/shard_recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "checkpoint/survey.h"
#include "db/connection/file_ops.h"
#include "db/update/history.h"
#include "db/writers/replacer.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

using NoteKind = db::ShardNote::Kind;

// --shard-depth counts from the root, so an old root in the shard file must not absorb the roots that are given now.
void forget_other_roots(db::Connection& shard, const std::vector<std::string>& wanted) {
  for (const db::Root& root : db::load_roots(shard)) {
    if (std::ranges::count(wanted, root.location) == 0) db::forget_root(shard, root.location);
  }
}

}  // namespace

std::string shard_release() { return fmt::format(CKPTDB_VERSION " (reader {})", checkpoint::reader_versions()); }

ShardRecorder::ShardRecorder(db::Update& update, const Request& request, const Shard& shard)
    : index_(update.connection()),
      marker_(db::unfinished_marker_of(resolve_location(request.index_file))),
      record_{.index = shard.index,
              .count = shard.count,
              .depth = shard.depth,
              .batch = shard.batch,
              .release = shard_release(),
              .started_ns = unix_nanoseconds(),
              .full = request.full,
              .allow_empty = request.allow_empty,
              .given_options = model::encode(request.options)} {
  if (db::is_whole_index(index_)) {
    throw Fatal(fmt::format(
        "{} is a whole index, so it was left alone. Give each shard a file of its own with --db, then `merge` them",
        request.index_file));
  }
  if (request.options.follow_symlinks.value_or(false)) {
    throw Fatal(
        "--follow-symlinks cannot be used with --shard: a shard cannot know which links the others follow, so a "
        "checkpoint could be stored twice. Name the links' targets as roots instead");
  }
  if (db::stamp_of(marker_).empty()) db::create_file(marker_);
  forget_other_roots(index_, request.roots);
}

void ShardRecorder::begin(const db::Root& root) { record_.roots.push_back({root}); }

void ShardRecorder::note(const model::Record& record) {
  if (const auto* read = std::get_if<model::Checkpoint>(&record); read != nullptr && read->health.met_storage_fault) {
    add(NoteKind::faulted, {read->location});
  }
  db::delete_rows_that_outlast_faults(index_, record);
}

void ShardRecorder::note_crawl(const Gaps& gaps, const db::Known& known) {
  db::ShardRoot& root = record_.roots.back();
  root.met_storage_fault = gaps.met_storage_fault;
  for (const Error& gap : gaps.unseen) root.notes.push_back({NoteKind::gap, gap.location, gap.cause, gap.message});
  add(NoteKind::gap_in_checkpoint, gaps.unseen_in_checkpoints);
  add(NoteKind::left_out, gaps.left_out);
  add(NoteKind::occupied, gaps.occupied);
  add(NoteKind::empty, gaps.empty);
  add(NoteKind::mount_point, gaps.shared_mount_points);
  note_old_rows(known);
}

void ShardRecorder::note_failure(const Error& error, const db::Known& known) {
  db::ShardRoot& root = record_.roots.back();
  const bool is_missing = error.cause == Cause::missing;
  root.met_storage_fault = !is_missing;
  root.notes.push_back(
      {is_missing ? NoteKind::missing_root : NoteKind::gap, root.root.location, error.cause, error.message});
  note_old_rows(known);
}

void ShardRecorder::add(NoteKind kind, const std::vector<std::string>& locations) {
  for (const std::string& location : locations) record_.roots.back().notes.push_back({kind, location});
}

void ShardRecorder::note_old_rows(const db::Known& known) {
  const auto note_unseen = [&](NoteKind kind, db::Table table, const db::KnownRows& rows) {
    for (const db::LocatedRow& row : db::locate_rows(index_, table, rows.unseen_ids())) add(kind, {row.location});
  };
  note_unseen(NoteKind::old_checkpoint, db::Table::checkpoint, known.checkpoints);
  note_unseen(NoteKind::old_folder, db::Table::folder, known.folders);
  note_unseen(NoteKind::old_sniff, db::Table::sniff, known.sniffs);
  note_unseen(NoteKind::old_configs, db::Table::reading, known.readings.configs);
  note_unseen(NoteKind::old_logs, db::Table::reading, known.readings.logs);
}

void ShardRecorder::save() {
  record_.seconds = static_cast<double>(unix_nanoseconds() - record_.started_ns) / kNanosecondsPerSecond;
  db::save_shard_record(index_, record_);
}

void ShardRecorder::mark_as_finished() const { std::filesystem::remove(marker_); }

}  // namespace ckptdb::scan
