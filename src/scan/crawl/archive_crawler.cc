#include "scan/crawl/archive_crawler.h"

#include <fmt/format.h>

#include "checkpoint/experiment/files.h"
#include "checkpoint/second_look.h"
#include "checkpoint/tally.h"
#include "model/problem_codes.h"
#include "storage/archive/archive.h"
#include "storage/archive/compressed_tar.h"
#include "storage/local.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

model::Problem problem_of_unread(const std::string& location, const Error& why) {
  return model::make_problem(model::Code::archive_not_read, location,
                             fmt::format("{}, so it may hold checkpoints that are not in the index.", why.message));
}

checkpoint::Tally tally_of(const storage::Entry& file) {
  checkpoint::Tally tally;
  tally.add(file);
  return tally;
}

model::Fingerprint fingerprint_of_archive(const storage::RootContext& context, const storage::Entry& file) {
  checkpoint::Tally tally = tally_of(file);
  // --unpack matters only while a compressed tar inside could exceed it.
  const std::int64_t unpacked = std::min(context.source->traits().most_unpacked_bytes, file.size);
  tally.add_fact(
      fmt::format("{} {} {}", checkpoint::how_archives_are_read(context), experiment::kReadersVersion, unpacked));
  return tally.fingerprint();
}

// If the index has the archive as it is, marks all its rows as seen and returns true.
bool keep_unchanged_archive(const Crawl& job, const storage::File& file) {
  const auto known = job.known.archives.find(file.location());
  if (known == job.known.archives.end() ||
      job.known.folders.find(file.location())->fingerprint != fingerprint_of_archive(job.context, file.entry())) {
    return false;
  }
  for (db::KnownRows::Row* row : known->second.rows) row->was_seen = true;
  job.progress.checkpoints += known->second.checkpoint_count;
  job.progress.bytes += known->second.checkpoint_bytes;
  return true;
}

Result<model::Folder> row_of_archive(const Crawl& job, const storage::File& file, model::Folder top) {
  const archive::Archive opened = CKPTDB_TRY(archive::Archive::open(file));
  const auto [bytes, disk_bytes] = opened.own_bytes();
  top.location = file.location();
  top.owner = storage::owner_name(file.entry().owner);
  top.files = {top.files.count + 1, top.files.bytes + bytes, top.files.disk_bytes + disk_bytes,
               tally_of(file.entry()).files.linked};
  top.is_archive = true;
  top.fingerprint = fingerprint_of_archive(job.context, file.entry());
  const std::optional<Error>& fault = opened.catalogue().fault;
  if (!fault) return top;
  if (fault->cause == Cause::limit) {
    top.problems = {problem_of_unread(top.location, *fault)};
  } else if (job.context.source->has_writer(top.location, file.entry())) {
    top.problems = checkpoint::health_while_changing(top.location).problems;
    top.fingerprint = 0;
  } else {
    top.problems = {model::to_problem({fault->cause, fault->message, top.location})};
  }
  return top;
}

// This row has all the archive's bytes.
model::Folder row_of_unread_archive(const storage::File& file, const Error& why) {
  checkpoint::Tally tally = tally_of(file.entry());
  tally.add_fact(why.message);
  return {.location = file.location(),
          .owner = storage::owner_name(file.entry().owner),
          .files = tally.files,
          .fingerprint = tally.fingerprint(),
          .is_archive = true,
          .problems = {problem_of_unread(file.location(), why)}};
}

}  // namespace

ArchiveCrawler::Taken ArchiveCrawler::take_from(storage::Directory& directory) {
  Taken taken;
  std::vector<std::string> done;
  std::vector<std::string> to_visit;
  checkpoint::find_archives(layout_.facts_of(directory), sniffer_, [&](const checkpoint::FoundArchive& found) {
    const storage::File file = directory.handle(found.file);
    if (found.error && !note_unread(file, *found.error)) return;
    if (!found.error && found.has_turn) taken.had_checkpoint |= visit(file) == ArchiveKind::checkpoint;
    (found.error || found.has_turn ? done : to_visit).push_back(found.file.name);
  });
  directory.take_files(done);
  taken.to_visit = directory.take_files(to_visit);
  return taken;
}

ArchiveKind ArchiveCrawler::visit(const storage::File& file) {
  if (keep_unchanged_archive(job_, file))
    return job_.known.checkpoints.find(file.location()) != nullptr ? ArchiveKind::checkpoint : ArchiveKind::folder;
  const Result<ArchiveKind> kind = crawl(file);
  if (!kind) note_unread(file, kind.error());
  return kind.value_or(ArchiveKind::folder);
}

Result<ArchiveKind> ArchiveCrawler::crawl(const storage::File& file) {
  std::optional<archive::Turn> turn;
  if (CKPTDB_TRY(archive::needs_turn(file))) turn.emplace(file.location());
  std::unique_ptr<storage::Directory> top =
      CKPTDB_TRY(checkpoint::open_archive(job_.context, file, depth_under(file.location(), job_.context.root)));
  if (!top) return ArchiveKind::none;
  const storage::ArchiveFacts facts = *top->archive();
  ArchiveVisit archive{file.location()};
  visit_top_(std::move(top), archive);
  model::Folder row = CKPTDB_TRY(row_of_archive(job_, file, std::move(archive.top)));
  if (*facts.has_met_fault || job_.stop) row.fingerprint = 0;
  job_.known.folders.see(row.location, 0);
  job_.records.push(std::move(row), kSmallRecordBytes);
  return archive.is_checkpoint ? ArchiveKind::checkpoint : ArchiveKind::folder;
}

// The checkpoints of an archive that is now past a limit are left out, and not deleted. Returns whether the archive
// has a row of its own.
bool ArchiveCrawler::note_unread(const storage::File& file, const Error& why) {
  const auto known = job_.known.archives.find(file.location());
  const bool had_checkpoints = known != job_.known.archives.end() && known->second.checkpoint_count > 0;
  if (why.cause == Cause::limit || (why.cause == Cause::archived && !had_checkpoints)) {
    gaps_.add(&Gaps::left_out, file.location());
    model::Folder row = row_of_unread_archive(file, why);
    if (!job_.known.folders.see(row.location, row.fingerprint)) job_.records.push(std::move(row), kSmallRecordBytes);
    return true;
  }
  gaps_.add({why.cause, why.message, file.location()});
  return known != job_.known.archives.end();
}

}  // namespace ckptdb::scan
