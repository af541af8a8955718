#include "scan/merge/root_merger.h"

#include <algorithm>
#include <array>
#include <utility>

#include "checkpoint/archives.h"
#include "checkpoint/survey.h"
#include "db/connection/file_ops.h"
#include "db/writers/readings.h"
#include "db/writers/writer.h"
#include "scan/crawl/crawler.h"
#include "storage/archive/archive.h"
#include "storage/archive/archive_source.h"
#include "storage/open/open.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::merge {
namespace {

using NoteKind = db::ShardNote::Kind;

// The merged scan starts when its earliest shard did, and lasts as long as its slowest.
db::ScanRecord scan_of(const std::vector<ShardFile>& shards, std::size_t nth, const db::Root& root) {
  db::ScanRecord scan{root.location, shards.front().record.roots[nth].root.location, INT64_MAX};
  for (const ShardFile& shard : shards) {
    scan.started_ns = std::min(scan.started_ns, shard.record.started_ns);
    scan.seconds = std::max(scan.seconds, shard.record.seconds);
    if (!scan.space) scan.space = shard.record.roots[nth].space;
  }
  return scan;
}

std::vector<const db::ShardRoot*> nth_roots(const std::vector<ShardFile>& shards, std::size_t nth) {
  std::vector<const db::ShardRoot*> roots;
  roots.reserve(shards.size());
  for (const ShardFile& shard : shards) roots.push_back(&shard.record.roots[nth]);
  return roots;
}

// Marks the row as seen, and says whether to copy it. It is always copied after --full, or if a fingerprint is missing.
bool differs(db::KnownRows& known, const std::string& location, Amount fingerprint, const ShardFile& shard) {
  const bool is_same = known.see(location, fingerprint.value_or(0));
  return !is_same || !fingerprint || shard.record.full;
}

}  // namespace

OwnFolders::OwnFolders(const std::vector<std::string>& databases) {
  for (const std::string& file : databases) {
    folders_.emplace(parent_of(file));
    files_.push_back(db::unfinished_marker_of(file));
    for (const std::string& own : db::files_during_crawl(file)) files_.push_back(own);
  }
}

std::optional<model::Folder> OwnFolders::recount(const std::string& folder, const db::Root& root) const {
  const std::unique_ptr<storage::Source> storage = archive::with_archives(storage::open(folder, {}), root.options);
  const storage::RootContext context{storage.get(), root.location, root.options, std::nullopt, files_};
  storage::Directory directory(context, folder);
  if (!directory.open()) return std::nullopt;
  const Result<storage::Listing> above = folder != root.location ? storage->list(std::string(parent_of(folder)))
                                                                 : fail(Cause::skipped, "It is outside the root");
  const checkpoint::Layout layout(root.options);
  checkpoint::take_places(directory, layout.facts_of(directory).files().found);
  std::vector<std::string> archives;
  formats::Sniffer sniffer;
  checkpoint::find_archives(layout.facts_of(directory), sniffer, [&](const checkpoint::FoundArchive& found) {
    if (!found.error || found.error->cause == Cause::limit) archives.push_back(found.file.name);
  });
  directory.take_files(archives);
  return scan::folder_of(directory, layout,
                         directory.is_mount_point() || (above && above->device != directory.device()));
}

RootMerger::RootMerger(db::Update& update, const std::vector<ShardFile>& shards, std::size_t nth,
                       const OwnFolders& own_folders)
    : index_(update.connection()),
      serial_(update.serial()),
      nth_(nth),
      own_folders_(own_folders),
      placement_(place_root(index_, shards, nth)),
      scan_(scan_of(shards, nth, placement_.root)),
      known_(db::load_known(index_, scan_.scope, scan_.scope, 0)),
      coverage_(nth_roots(shards, nth), shards.front().record.depth, known_.anchors),
      root_id_(db::register_root(index_, placement_.root)) {}

void RootMerger::take(const ShardFile& shard, db::ShardCopier& copier) {
  db::ShardPicks picks;
  pick_checkpoints(shard, copier.checkpoints_within(scan_.scope), picks);
  pick_readings(shard, copier.readings_within(scan_.scope), picks);
  pick_folders(shard, copier.folders_within(scan_.scope), picks);
  pick_sniffs(shard, copier.sniffs_within(scan_.scope), picks);
  if (picks.empty()) return;
  copier.copy(picks, root_id_, serial_, scan_.started_ns / kNanosecondsPerSecond);
  found_changes_ = true;
}

RootMerger::Paths RootMerger::noted(const ShardFile& shard, NoteKind kind) const {
  Paths paths;
  for (const db::ShardNote& note : shard.record.roots[nth_].notes) {
    if (note.kind == kind) paths.insert(hash_of(note.location));
  }
  return paths;
}

void RootMerger::pick_checkpoints(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks) {
  const Paths old = noted(shard, NoteKind::old_checkpoint);
  const Paths faulted = noted(shard, NoteKind::faulted);
  while (rows.step()) {
    const std::string location = rows.path(1);
    const Hash key = hash_of(location);
    if (old.contains(key)) continue;
    coverage_.saw_checkpoint(shard.record.index, location);
    // Two shards can both have a checkpoint, if a directory around it became a checkpoint between their scans.
    if (!checkpoints_taken_.insert(key).second) continue;
    ++scan_.seen;
    if (differs(known_.checkpoints, location, rows.amount(2), shard)) {
      picks.checkpoints.push_back({rows.integer(0), faulted.contains(key)});
    }
    // A run above --shard-depth is in several shards. The first shard that read it without a fault wins.
    const std::string run = rows.path(4);
    if (runs_taken_.contains(hash_of(run))) continue;
    if (!rows.is_null(5)) runs_taken_.insert(hash_of(run));
    if (differs(known_.runs, run, rows.amount(5), shard)) picks.runs.push_back(rows.integer(3));
  }
  std::ranges::sort(picks.runs);
  picks.runs.erase(std::unique(picks.runs.begin(), picks.runs.end()), picks.runs.end());
}

// A folder above --shard-depth may be in several shards. The first shard that read it without a fault wins.
void RootMerger::pick_readings(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks) {
  const std::array old = {noted(shard, NoteKind::old_configs), noted(shard, NoteKind::old_logs)};
  while (rows.step()) {
    model::Reading theirs = db::reading_in(rows);
    if (old.at(static_cast<std::size_t>(theirs.subject)).contains(hash_of(theirs.folder))) continue;
    const auto [taken, is_first] =
        readings_taken_.try_emplace(Hasher().add(theirs.folder).add(to_string(theirs.subject)).finish());
    if (std::exchange(taken->second, taken->second || theirs.fingerprint)) continue;
    db::KnownRows& known = known_.readings.of(theirs.subject);
    const bool is_changed = differs(known, theirs.folder, theirs.fingerprint, shard) || !is_first;
    const model::SampledSteps* ours =
        is_changed ? nullptr : known_.readings.sampled_steps(known.find(theirs.folder)->id);
    if (is_changed || (ours != nullptr && *ours != theirs.sampled))
      picks.readings.emplace_back(rows.integer(0), std::move(theirs));
  }
}

void RootMerger::pick_folders(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks) {
  const Paths old = noted(shard, NoteKind::old_folder);
  const scan::Shard part{shard.record.index, shard.record.count, shard.record.depth};
  const bool is_root_an_archive = archive::is_named_like_archive(name_of(scan_.scope));
  while (rows.step()) {
    const std::string location = rows.path(1);
    // Every shard has an empty row for a mount point above --shard-depth, and only its owner's row counts.
    const bool is_owned = is_root_an_archive || part.owns(relative_to(location, scan_.scope));
    if (old.contains(hash_of(location)) || !is_owned) continue;
    if (rows.integer(3) > 0) coverage_.saw_files_in(shard.record.index, location);
    if (own_folders_.contain(location) && recount_own_folder(location)) continue;
    if (differs(known_.folders, location, rows.amount(2), shard)) picks.folders.push_back(rows.integer(0));
  }
}

bool RootMerger::recount_own_folder(const std::string& location) {
  std::optional<model::Folder> folder = own_folders_.recount(location, placement_.root);
  if (!folder) return false;
  if (folder->needs_row() && !known_.folders.see(location, folder->fingerprint)) {
    db::Writer(index_, root_id_, serial_, 0).put(std::move(*folder));
  }
  return true;
}

// Sniff results are in no view, but they save a later `index` from opening the same files.
void RootMerger::pick_sniffs(const ShardFile& shard, db::Statement rows, db::ShardPicks& picks) {
  const Paths old = noted(shard, NoteKind::old_sniff);
  while (rows.step()) {
    const std::string location = rows.path(1);
    if (!old.contains(hash_of(location)) && differs(known_.sniffs, location, rows.amount(2), shard)) {
      picks.sniffs.push_back(rows.integer(0));
    }
  }
}

scan::Reconciliation RootMerger::reconcile(bool allow_empty, double merge_seconds) {
  scan_.seconds += merge_seconds;
  const std::optional<Error> absent = coverage_.absent_root();
  const bool never_existed = absent && known_.checkpoints.size() == 0 && !(allow_empty && placement_.is_known);
  const auto check = [&](const std::string& anchor) {
    return allow_empty ? Result<>() : coverage_.require_not_emptied(anchor);
  };
  scan::Reconciliation reconciliation =
      never_existed ? scan::reconcile_failure(scan_, *absent)
                    : scan::reconcile(index_, scan_, known_, coverage_.gaps(), placement_.root, check);
  if (reconciliation.scan.status == db::ScanStatus::failed && !placement_.is_known)
    db::unregister_root(index_, root_id_);
  return reconciliation;
}

}  // namespace ckptdb::merge
